"""[green]: the filter, the weigher and the holds of nova-green-scheduler."""

from oslo_config import cfg

GROUP = cfg.OptGroup(
    "green",
    help="These options control GreenFilter, GreenWeigher and nova-green-scheduler. The scheduler reads them "
    "from its nova.conf. nova-green-compute reads `mode` from its own nova.conf.",
)

OPTS = [
    cfg.StrOpt(
        "mode",
        default="on",
        ignore_case=True,
        choices=[
            ("on", "Filter and weigh the hosts, and hold requests while hosts wake."),
            ("shadow", "Log what nova-green would choose, but leave Nova's choice as it is."),
            (
                "off",
                "Do nothing. A compute host then runs no sampler, but still shows jobs' results.",
            ),
        ],
        help="This decides whether the filter, the weigher and the holds take effect.",
    ),
    cfg.StrOpt(
        "policy",
        default="learned",
        help="The weigher ranks hosts with this policy. Give `learned` for the shipped policy, the path of "
        "an ONNX policy file, or one of the rules `cheapest`, `efficient`, `marginal`, `pack` and `spread`. "
        "A replaced file is loaded without a restart. Until a usable file has been loaded, the rule "
        "`efficient` is used.",
    ),
    cfg.DictOpt(
        "site_policies",
        default={},
        help="This gives availability zones their own placement policy files, in the form "
        "`ZONE:PATH,ZONE:PATH`. `policy` first ranks all hosts. A zone's policy then reorders the "
        "hosts of that zone among the positions that they hold.",
    ),
    cfg.BoolOpt(
        "prefer_green_sites",
        default=False,
        help="If true, a server that names no zone goes to a site with spare solar power, or else to the "
        "site with the lowest carbon intensity or price. A site that has stopped reporting comes "
        "last. This needs the sampler, and a site file on the controller.",
    ),
    cfg.FloatOpt(
        "policy_check_interval_s",
        default=2.0,
        min=0.01,
        help="Each scheduler worker checks this often, in seconds, whether its policy file has been "
        "replaced.",
    ),
    cfg.FloatOpt(
        "weight_multiplier",
        default=100.0,
        min=-1e9,
        max=1e9,
        help="The best host gets this weight, the second gets half of it, the third gets a third, and so "
        "on. The aggregate metadata `green_weight_multiplier` overrides it for that aggregate's "
        "hosts. Weighers that should outrank energy, such as soft affinity, need multipliers "
        "that are about 100 times larger.",
    ),
    cfg.FloatOpt(
        "load_limit_pct",
        default=80.0,
        min=1,
        max=100,
        help="The filter drops a host if its measured CPU load, plus that of the new server, would exceed "
        "this percentage.",
    ),
    cfg.BoolOpt(
        "strict",
        default=False,
        help="If true, a server is refused when every host is over the load limit. If false, all hosts "
        "pass the filter in that case.",
    ),
    cfg.FloatOpt(
        "expected_cpu_use_pct",
        min=0,
        max=100,
        help="A new shared vCPU is expected to be busy for this percentage of the time, until its load has "
        "been measured. The default is 100 divided by the CPU allocation ratio of the candidate "
        "hosts. A dedicated CPU always counts as fully busy.",
    ),
    cfg.BoolOpt(
        "record_decisions",
        default=True,
        help="If true, the scheduler sends each decision to the controller in the background. `nova-green "
        "explain` and `nova-green status` need these records. Set it to false if you run no "
        "controller.",
    ),
    cfg.FloatOpt(
        "max_load_age_s",
        default=300.0,
        min=1,
        help="The scheduler ignores a host's measured load, or the rank of its site, when it is older than "
        "this many seconds.",
    ),
    cfg.BoolOpt(
        "hold_requests",
        default=True,
        help="If true, nova-green-scheduler keeps a request waiting while hosts wake for it, where Nova "
        "would refuse it. This needs `mode = on` and a controller. Stock nova-scheduler ignores it.",
    ),
    cfg.FloatOpt(
        "max_hold_s",
        default=900.0,
        min=1,
        help="A request that has waited for this many seconds is refused. Allow for two hosts to start, one "
        "after the other, in case the first fails. The limit is never more than 80% of Nova's "
        "`long_rpc_timeout`.",
    ),
    cfg.FloatOpt(
        "max_controller_silence_s",
        default=120.0,
        min=0.1,
        help="A held request is refused when no controller has answered for this many seconds. Allow for "
        "the time that another controller needs to take over.",
    ),
]
