"""Explains the cache misses in any application's log of requests."""
