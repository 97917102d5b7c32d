"""Reads a change, and the results of its tests, for what they show. It runs nothing."""
