"""What the dependencies imply: order, forecasts, and why work waits."""
