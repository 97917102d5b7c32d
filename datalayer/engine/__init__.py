"""Connections, transactions and migrations. It knows no rule about tasks."""
