"""Knows what a secret is, and masks it."""
