"""The faithful mode of a site: the controller's own planners, cycle by cycle. It is not compiled."""
