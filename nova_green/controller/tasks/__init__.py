"""The interface of the tasks that each cycle runs, and their threads."""
