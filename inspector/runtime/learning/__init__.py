"""Gradients, training, and saving what was learned. Nothing here names an op."""
