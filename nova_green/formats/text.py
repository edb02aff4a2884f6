"""Which texts can be stored and shown as one line."""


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
