"""Algebra that gives what refits would, and marks the splits of which it is unsure."""
