"""The parts of `jetpack run` and `jetpack stop` that are not their options."""
