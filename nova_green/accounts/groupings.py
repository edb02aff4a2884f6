"""What the rows of a statement can sum. The command line needs these too, and imports no numpy."""

from typing import Final

GROUPINGS: Final = ("day", "month", "zone", "cause")
