"""Words commits, and writes them as the project wants them: through its hook, signed off and signed."""
