"""A cloud simulator that runs the decision code of nova_green."""
