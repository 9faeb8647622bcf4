"""Layers that carry state from one time step to the next."""
