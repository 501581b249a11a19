"""The settings, and the models, rows and prompt that they name."""
