"""Which hosts each held request waits for. Requests are served in the order in which they came."""

from typing import NamedTuple


class Candidate(NamedTuple):
    """A host that could take some of a request's servers, as the scheduler saw it."""

    host: str
    fits: int  # how many such servers its free resources allow, NUMA cells and devices included
    most: int  # how many of them the request's server group allows
    sleeps: bool  # we have taken it out of service. Otherwise it takes servers now
    up: bool  # its nova-compute runs
