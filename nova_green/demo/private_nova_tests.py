"""PRIVATE API of Nova's test cases, and of futurist, which they patch: every use of either is here.

tests/unit/test_private_parts.py checks it. Nothing here imports Nova, so that `bootstrap` can do so first.
"""

from typing import Any

# These forbid os.uname and reading /sys, which numpy and scikit-learn do.
POISON_FIXTURES = ("GenericPoisonFixture", "SysFsPoisonFixture")


def keep_attributes(case_class: Any) -> None:
    """Nova empties a test case when it ends, which only Nova's own test runner survives."""
    case_class._clear_attrs = lambda self: None


def slow_down_idle_threads() -> None:
    """The fixtures have an idle thread wake every 0.01 s, and a hundred such threads take a core."""
    import futurist._thread

    futurist._thread.ThreadWorker.MAX_IDLE_FOR = 1


def create_flavor(case: Any, vcpus: int, ram_mb: int) -> str:
    return case._create_flavor(vcpu=vcpus, memory_mb=ram_mb, ephemeral=0)


def server_request(case: Any, flavor_id: str, zone: str | None) -> dict[str, Any]:
    return case._build_server(flavor_id=flavor_id, networks="none", az=zone)


def delete_server(case: Any, server: dict[str, Any]) -> None:
    """Returns once the server is gone."""
    case._delete_server(server)
