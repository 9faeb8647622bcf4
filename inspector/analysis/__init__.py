"""Answers about models and runs. Nothing here names an op."""
