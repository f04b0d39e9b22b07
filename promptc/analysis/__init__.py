"""Figures about builds and traffic. Nothing here prints."""
