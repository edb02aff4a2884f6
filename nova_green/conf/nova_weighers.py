"""Nova's own options that decide whether other weighers can outweigh GreenWeigher."""

from typing import Any

from oslo_config import cfg

from nova_green.conf import green

WEIGHER = "nova_green.scheduler.GreenWeigher"
# The weighers that spread or pack, which energy should outrank, and Nova's defaults for them.
RIVALS = {
    "ram": 1.0,
    "cpu": 1.0,
    "disk": 1.0,
    "io_ops": -1.0,
    "num_instances": 0.0,
    "hypervisor_version": 1.0,
    "pci": 1.0,
}
PCI_ADVICE = (
    "On hosts with SR-IOV or other PCI devices, one free device more or less then outweighs energy. Remove "
    "[filter_scheduler] pci_weight_multiplier. To keep hosts with scarce devices free, set "
    "green_weight_multiplier=0 on their aggregate."
)


def register_stand_ins(conf: cfg.ConfigOpts) -> None:
    """Register copies of Nova's options, so that a nova.conf can be read where Nova is not installed."""
    options = [
        cfg.ListOpt("weight_classes", default=["nova.scheduler.weights.all_weighers"]),
        cfg.IntOpt("host_subset_size", default=1),
        *(cfg.FloatOpt(f"{name}_weight_multiplier", default=value) for name, value in RIVALS.items()),
    ]
    conf.register_opts(options, group="filter_scheduler")
    conf.register_opts(green.OPTS, group=green.GROUP.name)


def settings_in(conf: cfg.ConfigOpts) -> dict[str, Any]:
    """A scheduler's settings, in the form in which its workers report them to the controller."""
    options = conf.filter_scheduler
    return {
        "weight_classes": list(options.weight_classes),
        "host_subset_size": options.host_subset_size or 1,
        "rivals": {name: options[f"{name}_weight_multiplier"] or 0.0 for name in RIVALS},
        "mode": conf.green.mode.lower(),
        "multiplier": conf.green.weight_multiplier,
    }


def pci_can_overrule(pci_multiplier: float, our_multiplier: float) -> bool:
    """Nova scales the PCI weigher's scores to 0..1, so the smallest difference gets its whole multiplier."""
    return abs(pci_multiplier) > RIVALS["pci"] and abs(pci_multiplier) >= our_multiplier / 2


def is_ours(weight_class: str) -> bool:
    return weight_class.startswith("nova_green.") and weight_class.endswith(".GreenWeigher")
