"""Commands are tested against the real API, so they share its fixtures."""

from tests.unit.api.conftest import *  # noqa: F403
