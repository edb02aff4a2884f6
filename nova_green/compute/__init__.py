"""The sampler that runs inside nova-compute."""
