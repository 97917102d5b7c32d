"""The server: the AceProtocol REST API, the MCP tools and the board."""
