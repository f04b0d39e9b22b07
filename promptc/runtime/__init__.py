"""What applications use: the loader, prompts, requests and conversations."""
