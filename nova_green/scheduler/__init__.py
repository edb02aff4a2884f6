"""The classes that nova.conf names."""

from nova_green.scheduler.filter import GreenFilter
from nova_green.scheduler.weigher import GreenWeigher

__all__ = ["GreenFilter", "GreenWeigher"]
