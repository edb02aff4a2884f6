"""The five server models of the mixed-fleet benchmark.

Four curves are SPECpower_ssj2008 results of Dell PowerEdge servers (credit: SPEC). `hpc-node` is interpolated
from telemetry of the Texas Tech University HPCC. Memory and sleep power are assumed.
"""

from typing import NamedTuple


class ServerModel(NamedTuple):
    name: str
    vcpus: int
    ram_gb: float
    sleep_w: float
    power_w: tuple[float, ...]


SERVER_MODELS = (
    ServerModel("r820", 64, 256, 10, (110, 149, 167, 188, 218, 237, 268, 307, 358, 414, 446)),
    ServerModel("hpc-node", 128, 512, 10, (318, 369, 420, 471, 522, 573, 596, 619, 641, 664, 687)),
    ServerModel("r730", 88, 352, 10, (44.6, 84.8, 102, 120, 136, 150, 163, 181, 205, 238, 272)),
    ServerModel("r7425", 128, 512, 10, (77.5, 128, 144, 157, 170, 184, 200, 218, 237, 253, 268)),
    ServerModel("r740", 112, 448, 10, (49.8, 114, 137, 159, 182, 208, 240, 277, 319, 376, 432)),
)
