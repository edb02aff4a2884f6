"""Errors whose text is written for the operator."""


class GreenError(Exception):
    """A failure that one line explains. The CLI prints it without a traceback."""


class InputError(GreenError):
    """A file or argument that cannot be used. The text names the file, the row and the cause."""


def missing_extra(error: ImportError, extra: str) -> GreenError:
    """The error for a command that cannot import the packages of an extra, which it does only as it runs."""
    # oslo.service raises an ImportError that names no module.
    needed = error.name or "more packages"
    return GreenError(f"this command needs {needed}: install nova-green with the [{extra}] extra")


def first_line(error: BaseException) -> str:
    """The text of a database's error goes on with its SQL, and that of an RPC call's with a traceback."""
    return str(error).partition("\n")[0]
