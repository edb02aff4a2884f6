"""Run the cloud in the foreground, for a person to try."""

import argparse
import contextlib
import signal

from tests.cloud.harness import workload
from tests.cloud.harness.cloud import Cloud
from tests.cloud.harness.horizon import start_horizon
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
# With these, each wave of the workload wakes hosts and lets them sleep again.
RESTLESS = {
    "burst_quantile": 0,
    "evacuation_reserve": False,
    "max_sleeps_per_hour": 100,
    "max_wakes_per_hour": 100,
}
# Its servers live for minutes, and the defaults would leave them all to end by themselves.
EAGER = {"plan_interval_s": 20, "min_gain_wh": 1, "max_moves_per_hour": 100}


def main(mode, with_workload=False):
    with contextlib.suppress(KeyboardInterrupt), Cloud() as cloud:
        cloud.learn_curves()
        cloud.admin.manage(*cloud.hosts)
        config = {"green_activation": IMPATIENT | {"mode": mode}}
        if with_workload:
            config["green_activation"] |= RESTLESS
            config["green_consolidation"] = EAGER | {"mode": mode}
        cloud.start_controller(config)
        horizon_url = start_horizon(cloud)
        openrc, clouds_yaml = cloud.write_credentials()
        print("\nThe cloud is up. Ctrl-C ends it and removes its state. In another terminal:\n")
        print(f"  . {openrc}")
        print(f"  {BIN}/nova boot --image blank --flavor c8 --nic none --poll first")
        print(f"  {BIN}/nova list --fields name,status,host")
        print(f"  {BIN}/nova-green host list\n")
        print(f"Horizon: {horizon_url}")
        print(f"  Log in as admin or as member, with the password {cloud.site.password}\n")
        if not with_workload:
            print("To watch hosts fill, empty, sleep and wake, run `make cloud MODE=act WORKLOAD=1`.")
        if mode == "advise":
            print("The controller switches no host off. To let it do so, run `make cloud MODE=act`.")
        print(f"Clouds `admin` and `member`: {clouds_yaml}")
        print(f"Logs: {cloud.site.state / 'log'}")
        print("BMCs take the user and password of the openrc:")
        for host in cloud.hosts.values():
            print(f"  {host.name:9} {host.cell}  {host.bmc.url}", flush=True)
        if with_workload:
            workload.keep_going(cloud.member)
        signal.pause()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", nargs="?", choices=("advise", "act"), default="advise")
    parser.add_argument("--workload", action="store_true", help="keep servers coming and going")
    arguments = parser.parse_args()
    main(arguments.mode, arguments.workload)
