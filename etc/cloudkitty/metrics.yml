# Rates each project's energy and carbon with CloudKitty's Prometheus collector. In cloudkitty.conf:
#
#   [collect]
#   collector = prometheus
#   period = 3600
#   [collector_prometheus]
#   prometheus_url = http://PROMETHEUS:9090/api/v1
#
# If your period is not 3600 s, replace each `1h` below with it.
#
# The metrics are running totals, so a period's quantity is the total at its end less the total at its start.
# `range_function: delta` would extrapolate, and would lose whatever falls into a gap in the scrapes.
# `max` makes one value of the series of all controllers, and of a project's old and new names.
metrics:
  sustainability_tenant_energy_kwh:
    alt_name: energy
    description: The energy of the project's servers, with its share of idle and sleeping hosts
    unit: kWh
    groupby:
      - project_id
    extra_args:
      aggregation_method: max
      query_prefix: clamp_min(
      query_suffix: >-
        - (max by (project_id) (last_over_time(sustainability_tenant_energy_kwh[1d] offset 1h))
        or min by (project_id) (min_over_time(sustainability_tenant_energy_kwh[1h]))), 0)

  sustainability_tenant_operational_gwp_kg:
    alt_name: carbon
    description: The carbon that was emitted for that energy
    unit: kg
    groupby:
      - project_id
    extra_args:
      aggregation_method: max
      query_prefix: clamp_min(
      query_suffix: >-
        - (max by (project_id) (last_over_time(sustainability_tenant_operational_gwp_kg[1d] offset 1h))
        or min by (project_id) (min_over_time(sustainability_tenant_operational_gwp_kg[1h]))), 0)
