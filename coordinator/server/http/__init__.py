"""The HTTP application: REST, monitoring, and the checks on every request."""
