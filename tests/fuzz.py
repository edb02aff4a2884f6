"""Coverage-guided fuzzing of every parser: python -m tests.fuzz [libFuzzer's flags]"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["nova_green", "nova_green_sim"]):
    from tests.support.parsers import PARSERS, try_parser

NAMES = list(PARSERS)

with tempfile.TemporaryDirectory() as scratch:
    (corpus := Path(scratch, "corpus")).mkdir()
    # The first byte of an input picks its parser.
    for number, (name, (_, good)) in enumerate(PARSERS.items()):
        (corpus / name).write_bytes(bytes([number]) + good.encode())
    atheris.Setup(
        [*sys.argv, str(corpus)],
        lambda data: data and try_parser(NAMES[data[0] % len(NAMES)], data[1:], Path(scratch)),
    )
    atheris.Fuzz()
