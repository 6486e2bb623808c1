"""JSON as bytes: splitting, parsing, escapes and edits. Nothing here knows an API."""
