"""Reports for agents and people: briefs, progress, the dashboard and history."""
