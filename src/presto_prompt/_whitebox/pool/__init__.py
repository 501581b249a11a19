"""Soft prompts, the views around them and the preimages that they form."""
