"""Every interpreter of the test cloud runs this first, since its directory is on PYTHONPATH."""

import gc

# By default, a tenth of the time of OpenStack's imports goes on looking for cycles.
gc.set_threshold(20_000)
