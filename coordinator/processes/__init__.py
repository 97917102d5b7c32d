"""Starts commands, watches them, and ends all that they start."""
