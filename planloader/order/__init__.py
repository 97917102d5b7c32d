"""The dependencies that a plan states or implies."""
