"""Run the cloud in the foreground, for a person to try."""

import contextlib
import signal

from tests.cloud.harness.cloud import Cloud
from tests.cloud.harness.site import BIN


def main():
    with contextlib.suppress(KeyboardInterrupt), Cloud() as cloud:
        cloud.learn_curves()
        openrc, clouds_yaml = cloud.write_credentials()
        print("\nThe cloud is up. Ctrl-C ends it and removes its state. In another terminal:\n")
        print(f"  . {openrc}")
        print(f"  {BIN}/nova boot --image blank --flavor c8 --nic none --poll first")
        print(f"  {BIN}/nova list --fields name,status,host\n")
        print(f"Clouds `admin` and `member`: {clouds_yaml}")
        print(f"Logs: {cloud.site.state / 'log'}")
        print("BMCs take the user and password of the openrc:")
        for host in cloud.hosts.values():
            print(f"  {host.name:9} {host.cell}  {host.bmc.url}", flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
