"""The arbiter against its targets. Takes about three minutes, and exits 1 if one is missed.

Every constant was tuned on 11 to 16 June of the World Cup's trace. No day here is one of those.
"""

import itertools
import sys
import time

import numpy as np
from common import data_file, print_table

from nova_green.core.pools.arbiter import Claim, arbitrate, best_split
from nova_green.core.pools.methods import HYBRID, MODEL, SARSA
from nova_green.core.pools.utility import Metrics, ResponseUtility, response_valuer
from nova_green_sim.confidence import interval
from nova_green_sim.pools.demand import world_of
from nova_green_sim.pools.run import simulate
from nova_green_sim.pools.scenario import BOUND, POLICIES, PoolsScenario

DAYS = ("06-22", "06-24", "06-26", "06-28", "06-30")
PAPERS = {"2 applications": {}, "3 applications": {"applications": 3}}
WRONG = {"60 s delay": {"delay_s": 60.0}, "rate drifts by 30%": {"drift": 0.3}}
LEAST_PCT, MOST_MS, SMALL_CASES = 95.0, 100.0, 2000


def utility() -> list[str]:
    trace, rows, misses = data_file("web_requests/worldcup98_per_minute.csv.gz"), [], []
    for case, fields in (PAPERS | WRONG).items():
        worlds = [
            world_of(PoolsScenario(trace=trace, day=day, seed=n, **fields)) for n, day in enumerate(DAYS, 10)
        ]
        means = {name: np.array([simulate(w, name).utility.mean() for w in worlds]) for name in POLICIES}
        pct = {name: 100 * own / means[BOUND] for name, own in means.items() if name != BOUND}
        lead = pct[HYBRID] - max(pct[MODEL], pct[SARSA], key=np.mean)
        rows.append(
            [case, f"{means[BOUND].mean():.1f}", *map(interval, pct.values()), interval(lead, "+.2f")]
        )
        if case in PAPERS:
            misses += [f"{case}: {name}" for name in (MODEL, SARSA) if pct[name].mean() < LEAST_PCT]
        elif lead.mean() <= 0:
            misses.append(f"{case}: the hybrid does not lead")
    print_table("Utility, in % of the bound", ["Case", BOUND, *pct, "The hybrid's lead"], rows)
    return misses


def exactness(rng: np.random.Generator) -> list[str]:
    wrong = 0
    for _ in range(SMALL_CASES):
        sizes = rng.choice([1, 2, 3, 4, 8], rng.integers(1, 5)).tolist()
        values, capacity = (
            [rng.normal(0.3, 1, rng.integers(1, 6)).cumsum() for _ in sizes],
            rng.integers(0, 30),
        )
        totals = {
            counts: sum(own[count] for own, count in zip(values, counts, strict=True))
            for counts in itertools.product(*(range(len(own)) for own in values))
            if np.dot(counts, sizes) <= capacity
        }
        wrong += not np.isclose(
            totals.get(tuple(best_split(values, sizes, capacity)), np.nan), max(totals.values())
        )
    print(f"\n{wrong} of {SMALL_CASES} small cases differ from brute force")
    return ["brute force"] * bool(wrong)


def speed(rng: np.random.Generator) -> list[str]:
    """Whole decisions, with valuation and learning, in which 100 pools want more than there is."""
    rows = []
    for members, sizes in ((20, [1]), (20, [1, 2, 4, 8, 16]), (1000, [1])):
        claims = []
        for size in rng.choice(sizes, 100).tolist():
            valuer = response_valuer(HYBRID, ResponseUtility(), members, 100.0, 100.0 * members)
            metrics = Metrics(rng.uniform(20, 60) * members, 30.0, members // 2)
            claims.append(Claim(valuer, metrics, 10, 1, members, size))
        times_ms = []
        for _ in range(20):
            started = time.perf_counter()
            arbitrate(claims, 1000 * np.mean(sizes), rng)
            times_ms.append(1000 * (time.perf_counter() - started))
        rows.append((members, ", ".join(map(str, sizes)), round(np.median(times_ms)), round(max(times_ms))))
    print_table(
        "100 pools, and capacity for 1,000 servers", ("Members of each", "vCPUs", "Median ms", "Most"), rows
    )
    return [f"{members} members: {ms} ms" for members, _, ms, _ in rows if ms >= MOST_MS]


def main() -> int:
    rng = np.random.default_rng(0)
    misses = exactness(rng) + speed(rng) + utility()
    for miss in misses:
        print(f"Missed: {miss}", file=sys.stderr)
    return int(bool(misses))


if __name__ == "__main__":
    sys.exit(main())
