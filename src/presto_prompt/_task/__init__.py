"""From settings and files to a prepared task: its rows, its metric and its prompt."""
