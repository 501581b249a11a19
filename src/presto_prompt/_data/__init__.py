"""The user's rows: read from a file, and divided into sides."""
