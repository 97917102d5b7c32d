"""The records other than tasks: organisations, projects, agents, select lists, tokens and plan sources."""
