"""Errors whose text is written for the operator."""


class GreenError(Exception):
    """A failure that one line explains. The CLI prints it without a traceback."""


class InputError(GreenError):
    """A file or argument that cannot be used. The text names the file, the row and the cause."""
