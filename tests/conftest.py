import os

# Other suites run beside this one, so a pool of workers would only take their core.
os.environ["NOVA_GREEN_JOBS"] = "1"
