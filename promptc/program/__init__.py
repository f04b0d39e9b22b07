"""The small language left after compiling: its operations, safe values and executor."""
