"""[green_prometheus]: where the controller reads about hosts that run no sampler."""

from oslo_config import cfg

from nova_green.core.scopes import SCOPES, WALL
from nova_green.prometheus.presets import AUTO, PRESETS

GROUP = cfg.OptGroup(
    "green_prometheus",
    help="These options let the controller read the load, power, firmware and guests of hosts from "
    "Prometheus. nova-green-controller reads them from nova-green.conf.",
)

OPTS = [
    cfg.StrOpt(
        "url",
        help="This is the address of Prometheus, such as https://prometheus.example.org:9090. If it is "
        "unset, Prometheus is not read.",
    ),
    cfg.StrOpt("username", help="The controller logs in with this name, and with `password_file`."),
    cfg.StrOpt("password_file", help="This file holds the password. It is read again for each query."),
    cfg.StrOpt(
        "token_file",
        help="This file holds a bearer token, to use in place of a password. It is read for each query.",
    ),
    cfg.StrOpt(
        "ca_file",
        help="The server's certificate must be signed by an authority in this PEM file. If it is unset, the "
        "system's authorities are trusted.",
    ),
    cfg.FloatOpt(
        "timeout_s",
        default=20.0,
        min=0.1,
        max=600,
        help="All the queries of one reading must be answered within this many seconds.",
    ),
    cfg.FloatOpt(
        "interval_s", default=60.0, min=0.1, help="The controller reads Prometheus this often, in seconds."
    ),
    cfg.FloatOpt(
        "rate_window_s",
        default=300.0,
        min=2,
        max=1800,
        help="CPU use is averaged over this many seconds. If a host is scraped less than twice in that "
        "time, its last two scrapes are used.",
    ),
    cfg.StrOpt(
        "preset",
        default=AUTO,
        choices=PRESETS,
        help="The watts come from this exporter. With `auto`, each host gets the first of ipmi, idrac, "
        "redfish and kepler that has it. With `none`, no watts are read unless `power_query` is set.",
    ),
    cfg.StrOpt(
        "load_query",
        help="This PromQL query gives the busy share of each host's CPUs, from 0 to 1. If it is unset, the "
        "load comes from node_exporter. In this file, write each dollar sign of a query twice.",
    ),
    cfg.StrOpt("power_query", help="This PromQL query gives each host's watts, in place of the preset."),
    cfg.StrOpt(
        "power_scope",
        default=WALL,
        choices=SCOPES,
        help="The watts of `power_query` cover this part of a server. `wall` is the whole server.",
    ),
    cfg.StrOpt(
        "guests_query",
        help="This PromQL query gives the number of libvirt's domains on each host, including stopped and "
        "paused ones. A host may be switched off when it gives 0, so it must give nothing when libvirt "
        "does not answer. If it is unset, the number comes from inovex's libvirt exporter.",
    ),
    cfg.StrOpt(
        "guest_cpus_query",
        help="This PromQL query gives the busy CPUs of each server, with the server's id in the label "
        "`uuid`. If it is unset, they come from a libvirt exporter.",
    ),
    cfg.StrOpt(
        "label",
        help="This label of a series holds the name of its host. If it is unset, the usual labels and "
        "node_exporter's `nodename` are tried.",
    ),
    cfg.StrOpt(
        "names_file",
        help="This CSV file has the columns `name` and `host`. It gives Nova's host for an address, a name "
        "or a serial number in Prometheus.",
    ),
    cfg.BoolOpt(
        "publish_curves",
        default=False,
        help="If this is true, the controller may keep aggregates named nova-green-curve-N, through which "
        "the weigher gets the curves of hosts that run no sampler.",
    ),
]
