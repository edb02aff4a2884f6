"""Energy-aware scheduling for an unpatched OpenStack Nova."""

from nova_green import _moved

_moved.install()
