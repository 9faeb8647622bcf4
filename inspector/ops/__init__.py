"""What each operation means, whatever the format. One file a family."""
