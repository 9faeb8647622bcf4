"""How a traced number was made, and what part of the input it can see."""
