"""sushy-tools' emulator as the BMC of one machine. Arguments: STATE HOST PORT AUTH_FILE."""

import json
import sys

import flask
from sushy_tools import error
from sushy_tools.emulator.main import app
from sushy_tools.emulator.resources.systems import fakedriver

from tests.cloud.harness.machine import Machine
from tests.cloud.harness.processes import LOOPBACK

ACTIONS = {"On": "on", "ForceOn": "on", "ForceOff": "off", "GracefulShutdown": "soft"}


def main(state, host, port, auth_file):
    machine = Machine(state, host)

    class Driver(fakedriver.FakeDriver):
        def get_power_state(self, identity):
            return "On" if machine.is_on else "Off"

        def set_power_state(self, identity, state):
            if state not in ACTIONS:
                raise error.NotSupportedError(f"not simulated: {state}")
            machine.switch(ACTIONS[state])

    # The emulator has no Power resource, no system serial number and a constant temperature.
    @app.route("/redfish/v1/Chassis/<identity>/Power")
    def power(identity):
        path = flask.request.path
        control = {"@odata.id": f"{path}#/PowerControl/0", "MemberId": "0"}
        return {
            "@odata.id": path,
            "@odata.type": "#Power.v1_5_0.Power",
            "Id": "Power",
            "Name": "Power",
            "PowerControl": [control | {"PowerConsumedWatts": machine.read("power_w")}],
        }

    @app.after_request
    def complete(response):
        if response.status_code != 200 or not response.is_json:
            return response
        body, resource = response.get_json(), flask.request.endpoint
        if resource == "system_resource":
            body["SerialNumber"] = machine.dmi("product_serial")
        elif resource == "chassis_resource":
            body["Power"] = {"@odata.id": body["@odata.id"] + "/Power"}
        elif resource == "thermal_resource":
            body["Temperatures"][-1]["ReadingCelsius"] = machine.read("inlet_c")
        response.set_data(json.dumps(body))
        return response

    fakedriver.FakeDriver = Driver
    app.configure(
        extra_config={
            "SUSHY_EMULATOR_AUTH_FILE": auth_file,
            "SUSHY_EMULATOR_FAKE_DRIVER": True,
            "SUSHY_EMULATOR_FAKE_SYSTEMS": [{"uuid": machine.dmi("product_uuid"), "name": host}],
            "SUSHY_EMULATOR_STATE_DIR": str(machine.directory / "redfish"),
        }
    )
    app.run(LOOPBACK, int(port))


if __name__ == "__main__":
    main(*sys.argv[1:])
