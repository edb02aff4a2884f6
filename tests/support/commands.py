import json
from types import SimpleNamespace

from nova_green.cli.main import main


def run_command(capsys, *words, form="json"):
    capsys.readouterr()
    status = main([*map(str, words), "-f", form])
    out, err = capsys.readouterr()
    return SimpleNamespace(status=status, out=json.loads(out) if out and form == "json" else out, err=err)
