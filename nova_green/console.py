"""Progress messages. They go to stderr, so that stdout holds only results."""

import sys


def progress(text: str) -> None:
    sys.stderr.write(f"{text}\n")
