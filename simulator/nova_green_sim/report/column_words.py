"""The words that a report shows in place of the names of a command's columns."""

HEADINGS = {
    "saved_kwh": "Saved (kWh)",
    "saved_money": "Money saved",
    "saved_co2_kg": "CO₂ saved (kg)",
    "total_saved_pct": "Saved so far (%)",
    "energy_kwh": "Energy used (kWh)",
    "grid_kwh": "From the grid (kWh)",
    "floor_kwh": "Lower bound (kWh)",
    "cooling_kwh": "Cooling (kWh)",
    "carbon_kg": "CO₂ (kg)",
    "run_s": "Time to simulate (s)",
    "max_hold_s": "Longest hold (s)",
    "mean_hosts_on": "Hosts awake, on average",
    "overloaded_pct": "Time in overload (%)",
    "max_inlet_c": "Hottest inlet (°C)",
    "urgent_p99_s": "99% of urgent jobs start within (s)",
    "mean_wait_s": "Mean wait (s)",
    "longest_wait_s": "Longest wait (s)",
    "makespan_s": "Mean time for a workflow (s)",
    "of_bound_pct": "Share of the bound (%)",
}


def heading_of(column: str) -> str:
    words = column.replace("_", " ")
    return HEADINGS.get(column, words[:1].upper() + words[1:])
