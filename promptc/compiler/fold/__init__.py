"""The partial evaluator: runs all that is known at build time, and writes the rest down."""
