"""How results reach people: text, HTML tables and progress bars."""
