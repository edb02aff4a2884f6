"""Prints what CloudKitty's own collector gets for each project and period. It runs in CloudKitty's Python.

Its arguments are CloudKitty's configuration file, the start of the first period, the number of periods, and
the projects.
"""

import json
import sys
from datetime import UTC, datetime

from cloudkitty import collector
from cloudkitty.collector import prometheus  # noqa: F401 (it registers its options)
from oslo_config import cfg

config, first_s, count, *projects = sys.argv[1:]
cfg.CONF([], default_config_files=[config], default_config_dirs=[])
source, period_s = collector.get_collector(), cfg.CONF.collect.period
edges = [datetime.fromtimestamp(int(first_s) + number * period_s, UTC) for number in range(int(count) + 1)]
collected = []
for metric in source.conf:
    for project in projects:
        for number in range(int(count)):
            try:
                name, points = source.retrieve(metric, edges[number], edges[number + 1], project)
            except collector.NoDataCollected:
                continue
            collected += [
                [name, one.unit, one.groupby["project_id"], number, float(one.qty)] for one in points
            ]
print(json.dumps(collected))
