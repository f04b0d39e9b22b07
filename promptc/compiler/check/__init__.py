"""The rules about where text and inputs stand in a prompt."""
