"""Reads usage logs with DuckDB, and says what the cache really did."""
