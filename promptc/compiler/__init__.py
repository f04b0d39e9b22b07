"""Sources in, artifacts out. No stage reads a file or a clock."""
