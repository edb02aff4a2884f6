"""A cloud of VMs: placement, host sleep and consolidation."""
