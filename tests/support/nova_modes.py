"""Whether a test of one of Nova's services runs on native threads, or on eventlet."""

from importlib.metadata import version

import pytest


def on_threads_and_eventlet(argument):
    has_no_threads = int(version("nova").split(".")[0]) < 32
    skip = pytest.mark.skipif(has_no_threads, reason="Before 32, Nova runs only on eventlet")
    return pytest.mark.parametrize(
        argument, [pytest.param(True, marks=skip), False], ids=["threads", "eventlet"]
    )
