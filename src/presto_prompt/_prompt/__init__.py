"""A prompt as one value, and its file. Only the standard library is imported here."""
