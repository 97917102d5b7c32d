"""The ways of finding the tasks in an outline."""
