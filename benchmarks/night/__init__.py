"""A bad night: two runs land a plan, while their agents misbehave and they are killed. See docs/testing.md."""
