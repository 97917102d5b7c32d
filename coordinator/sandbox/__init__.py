"""Confines the processes that run or read an agent's work."""
