"""Shows the work that runs have done, and makes it ready for a pull request."""
