"""Telling the name of a server's part, or of what holds the server, from that of the server itself."""

import re

_PART = re.compile(
    r"cpu|gpu|processor|socket|accelerator|asic|fpga|hgx|retimer|chipset|voltageregulator"
    r"|memory|dimm|dram|nvme|drive|disk|hdd|ssd|storage|raid|backplane|riser|pci|network|switch"
    r"|fan|pump|liquid|coolant|water|exhaust|outlet|psu|suppl(y|ies)|battery|enclosure"
    r"|(?<![a-z])(ps|p/s|mem|vrm?|nic|ocp|pch|bmc|dpu|rack|pdu)(?![a-z])"
)


def names_a_part(*names: object) -> bool:
    """Whether any does. They may be names, ids or Redfish's physical contexts."""
    return any(_PART.search(name[:200].lower()) for name in names if isinstance(name, str))
