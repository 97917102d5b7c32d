"""What `--pr` adds to a run: it delivers at the end, and follows the pull request."""
