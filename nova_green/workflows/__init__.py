"""Reading graphs of tasks from files."""
