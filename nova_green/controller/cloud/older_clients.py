"""A program written for release 0.1.0 may pass its own clients, which lack the calls added since."""

from typing import Any, TypeVar, cast

Client = TypeVar("Client")


class _OlderClient:
    """Each added call does what 0.1.0 did without it."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name)

    def can_use_trusts(self) -> bool:
        return True

    def console(self, server: str, lines: int | None = None) -> Any:
        return self._client.console(server)

    def had_stopped(self, server: str) -> bool:
        return False

    def stop(self, server: str) -> None:
        pass

    def has_encrypted_volume(self, server: str) -> bool:
        return False

    def settle_snapshot(self, server: str, project_id: str, since_s: float, needed: bool) -> None:
        pass


def completed(client: Client) -> Client:
    """`client` stands for a JobServerClient or a ShelveClient."""
    return client if hasattr(client, "settle_snapshot") else cast(Client, _OlderClient(client))
