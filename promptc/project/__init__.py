"""The edge that touches disk and git: config, source files and build/."""
