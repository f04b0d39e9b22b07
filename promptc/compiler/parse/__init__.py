"""From a file to a Jinja2 syntax tree that knows its columns and its scopes."""
