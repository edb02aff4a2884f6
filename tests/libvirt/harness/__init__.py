"""The test cloud with real hypervisors, real guests and real Neutron."""
