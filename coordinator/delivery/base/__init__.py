"""Chooses the branch that work is for, and keeps the integration branch up to date with it."""
