"""Starting users' jobs, and following them to their end."""
