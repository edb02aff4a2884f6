"""Standing in for the sampler on hosts that run stock nova-compute."""
