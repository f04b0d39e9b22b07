"""From what folding left to messages, segments, breakpoints and their hashes."""
