"""What a build tells an author, and the rules behind it."""
