"""Adoption: reviews and converts existing templates, and writes typed wrappers."""
