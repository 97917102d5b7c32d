"""Tests that are written before their code. They stay off the branch, and land with a change that passes them."""
