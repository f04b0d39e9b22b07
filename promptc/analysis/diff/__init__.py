"""Compares two builds: which caches a change burns, why, and what it costs."""
