"""The plugin's options in tempest.conf."""

from oslo_config import cfg

GROUP = "nova_green"

SERVICE_AVAILABLE = [cfg.BoolOpt("nova_green", default=True, help="Whether the cloud runs nova-green.")]

# tempest reads the first five by these names, to set up the clients.
OPTIONS = [
    cfg.StrOpt("catalog_type", default="nova-green", help="The type of nova-green in keystone's catalogue."),
    cfg.StrOpt(
        "endpoint_type",
        default="publicURL",
        choices=["public", "internal", "admin", "publicURL", "internalURL", "adminURL"],
        help="The interface of the endpoint to use.",
    ),
    cfg.StrOpt("region", help="The region of the endpoint. By default it is [identity] region."),
    cfg.FloatOpt(
        "build_interval", default=1.0, min=0.1, help="A test that waits asks this often, in seconds."
    ),
    cfg.IntOpt(
        "build_timeout",
        default=420,
        min=1,
        help="A test waits this long for a step of the controller or of a server, in seconds.",
    ),
    cfg.IntOpt(
        "usage_timeout_s",
        default=1080,
        min=0,
        help="A test waits this long for a server's energy, in seconds. It must be more than the sum of "
        "[green_sampler] usage_interval_s and report_interval_s. With 0, that test is skipped.",
    ),
    cfg.BoolOpt(
        "allow_bookings",
        default=False,
        help="Whether tests may create bookings. Each starts at least three days later, and is deleted.",
    ),
    cfg.BoolOpt(
        "allow_maintenance",
        default=False,
        help="Whether a test may turn maintenance on for a moment. That can wake every sleeping host.",
    ),
    cfg.StrOpt("test_host", help="The compute host that tests may hold awake and release."),
    cfg.BoolOpt(
        "allow_sleep",
        default=False,
        help="Whether tests may switch test_host off and on. It must be managed, and have no servers.",
    ),
    cfg.IntOpt(
        "power_timeout_s",
        default=1800,
        min=1,
        help="A test waits this long for test_host to sleep or to wake, in seconds. A host's first sleep "
        "includes its trial.",
    ),
]
