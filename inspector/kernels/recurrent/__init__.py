"""Recurrent cells, and the loop that runs them along a sequence."""
