"""The HTTP and MCP fronts: AceProtocol, its tools, and the board."""
