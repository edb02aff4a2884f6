"""Which texts can be stored and shown as one line, and how a text stays text in a CSV file."""

FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # some spreadsheets take the wide forms too


def is_line(value: object, most: int) -> bool:
    """Whether it is a text of up to `most` printable characters. It may be empty."""
    # oslo.db talks to MariaDB in three-byte UTF-8, and so does Nova.
    return (
        isinstance(value, str)
        and len(value) <= most
        and value.isprintable()
        and (value.isascii() or max(value) <= "\uffff")
    )


def is_name(value: object, most: int = 255) -> bool:
    return is_line(value, most) and value != ""


def is_trimmed_name(value: object, most: int = 255) -> bool:
    """Whether it is a name with no space at either end."""
    return is_name(value, most) and value == str(value).strip()


def csv_cell(value: object) -> object:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS) else value
