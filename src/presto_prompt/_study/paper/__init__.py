"""The paper's study: its tasks, its runs, its tables and its figures."""
