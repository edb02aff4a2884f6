"""Real Nova in one process, with a fake hypervisor and a modelled meter."""
