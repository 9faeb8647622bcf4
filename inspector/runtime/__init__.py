"""Runs a model in NumPy and keeps what it computed."""
