"""[green]: the filter and the weigher."""

from oslo_config import cfg

GROUP = cfg.OptGroup("green", help="The filter and weigher. Read from the nova.conf of nova-scheduler.")

OPTS = [
    cfg.StrOpt(
        "mode",
        default="on",
        ignore_case=True,
        choices=[
            ("on", "Filter and weigh."),
            ("shadow", "Log what would be done, and leave Nova's choice as it is."),
            ("off", "Do nothing. On a compute host, do not sample either."),
        ],
        help="Whether the filter and the weigher take effect.",
    ),
    cfg.StrOpt(
        "policy",
        default="learned",
        help="What ranks the hosts: `learned` for the shipped policy, the path of an ONNX policy file, or "
        "one of the rules `efficient`, `marginal`, `pack` and `spread`. A replaced file is loaded without "
        "a restart. While no usable file has been seen, `efficient` stands in.",
    ),
    cfg.DictOpt(
        "site_policies",
        default={},
        help="Policy files for single availability zones, as `ZONE:PATH,ZONE:PATH`. Each orders the hosts of "
        "its zone, among the places that `policy` has given them.",
    ),
    cfg.BoolOpt(
        "prefer_green_sites",
        default=False,
        help="For a server that names no zone, prefer sites with solar power to spare, and then those with "
        "the least carbon or price. A silent site comes last. It needs the sampler and a site file.",
    ),
    cfg.FloatOpt(
        "policy_check_interval_s",
        default=2.0,
        min=0.01,
        help="Seconds between checks for a replaced policy file.",
    ),
    cfg.FloatOpt(
        "weight_multiplier",
        default=100.0,
        min=-1e9,
        max=1e9,
        help="The best host gets this weight, the second half of it, the third a third, and so on. "
        "Aggregate metadata `green_weight_multiplier` overrides it. Weighers that should outrank energy, "
        "such as soft affinity and PCI, need multipliers about 100 times larger.",
    ),
    cfg.FloatOpt(
        "load_limit_pct",
        default=80.0,
        min=1,
        max=100,
        help="The filter drops a host whose measured CPU load, with the new server, would exceed this.",
    ),
    cfg.BoolOpt(
        "strict",
        default=False,
        help="Refuse a server when every host is over the load limit. By default all hosts then pass.",
    ),
    cfg.FloatOpt(
        "expected_cpu_use_pct",
        min=0,
        max=100,
        help="How busy a shared vCPU is expected to be until it has been measured. The default is 100 "
        "divided by the CPU allocation ratio of the candidates. A dedicated CPU counts as fully busy.",
    ),
    cfg.BoolOpt(
        "record_decisions",
        default=True,
        help="Send each decision to the controller, in the background, for `nova-green explain` and "
        "`nova-green status`. Turn it off where no controller runs.",
    ),
    cfg.FloatOpt(
        "max_load_age_s",
        default=300.0,
        min=1,
        help="A measured load, or a site's rank, older than this many seconds counts as unknown.",
    ),
]
