import gc
import os

# Other suites run beside this one, so a pool of workers would only take their core.
os.environ["NOVA_GREEN_JOBS"] = "1"
# With Nova, JAX and numba loaded, the default spends a fifth of the time looking for cycles.
gc.set_threshold(100_000, 20, 50)
