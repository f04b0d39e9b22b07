"""A build system for LLM prompts."""
