"""Run the cloud in the foreground, for a person to try."""

import argparse
import contextlib
import signal

from tests.cloud.harness.cloud import Cloud
from tests.cloud.harness.site import BIN

# The defaults would have a person wait an hour for the first advice.
IMPATIENT = {
    "interval_s": 5,
    "warm_up_s": 0,
    "min_empty_s": 30,
    "min_on_s": 60,
    "min_off_s": 30,
    "settle_s": 5,
}


def main(mode):
    with contextlib.suppress(KeyboardInterrupt), Cloud() as cloud:
        cloud.learn_curves()
        cloud.admin.manage(*cloud.hosts)
        cloud.start_controller({"green_activation": IMPATIENT | {"mode": mode}})
        openrc, clouds_yaml = cloud.write_credentials()
        print("\nThe cloud is up. Ctrl-C ends it and removes its state. In another terminal:\n")
        print(f"  . {openrc}")
        print(f"  {BIN}/nova boot --image blank --flavor c8 --nic none --poll first")
        print(f"  {BIN}/nova list --fields name,status,host")
        print(f"  {BIN}/nova-green host list\n")
        if mode == "advise":
            print("The controller switches no host off. To let it do so, run `make cloud MODE=act`.")
        print(f"Clouds `admin` and `member`: {clouds_yaml}")
        print(f"Logs: {cloud.site.state / 'log'}")
        print("BMCs take the user and password of the openrc:")
        for host in cloud.hosts.values():
            print(f"  {host.name:9} {host.cell}  {host.bmc.url}", flush=True)
        signal.pause()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", nargs="?", choices=("advise", "act"), default="advise")
    main(parser.parse_args().mode)
