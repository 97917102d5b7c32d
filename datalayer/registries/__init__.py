"""What the store keeps beside tasks."""
