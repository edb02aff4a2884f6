import time


def eventually(condition, timeout_s=20.0, interval_s=0.02):
    """The first true result of `condition`."""
    deadline_s = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline_s, f"still false after {timeout_s} s"
        time.sleep(interval_s)
    return result
