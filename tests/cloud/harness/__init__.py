"""A real multi-process OpenStack on loopback, in which only the hardware and the network are fake."""
