"""ipmi_sim's `chassis_control` program. Arguments: STATE HOST get ITEM, or STATE HOST set ITEM VALUE."""

import sys

from tests.cloud.harness.machine import Machine

ACTIONS = {"set power 1": "on", "set power 0": "off", "set shutdown 1": "soft"}


def main(state, host, *words):
    machine, request = Machine(state, host), " ".join(words)
    if request == "get power":
        print(f"power:{machine.is_on:d}")
    elif request in ACTIONS:
        machine.switch(ACTIONS[request])
    else:
        sys.exit(f"not simulated: {request}")


if __name__ == "__main__":
    main(*sys.argv[1:])
