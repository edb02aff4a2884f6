"""What a power reading covers. Watts of different scopes are never compared."""

WALL = "wall"  # the whole server, from a BMC or the ACPI meter
PLATFORM = "platform"  # RAPL psys
CPU_DRAM = "cpu+dram"  # RAPL packages and memory
CPU = "cpu"  # RAPL packages alone
SCOPES = (WALL, PLATFORM, CPU_DRAM, CPU)
