"""What a call can raise."""

from nova_green.errors import GreenError


class ApiError(GreenError):
    """A request failed.

    `status` is the HTTP status, or None if nothing answered. `code` is the API's own error code, such as
    `forbidden`, or None if the answer was not from the API.
    """

    def __init__(self, message: str = "", status: int | None = None, code: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code = status, code


class Unavailable(ApiError):
    """The same request may succeed later."""


class NotInstalled(ApiError):
    """The cloud has no nova-green-api."""
