"""What the leading controller knows in one cycle: its stored records, and each host's status."""
