"""A cloud simulator that runs the decision code of nova_green."""

import nova_green  # noqa: F401  (serves the old names of this package too)
