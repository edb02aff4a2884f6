"""The clock by which stored times are read. It goes on from one start, and from one leader, to the next."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from nova_green.controller.state.clock import MIN_STEP_S, SteadyClock
from nova_green.core.units import DAY_S, HOUR_S
from nova_green.db.clock_steps import Step

MAX_SKEW_S = 60.0
# A step is adopted once it has lasted this long: with Nova's word for it, and without.
CONFIRMED_AFTER_S, UNCONFIRMED_AFTER_S = 120.0, 600.0
# A longer gap between two leaders is treated as a step: with Nova's word for it, and without.
MAX_OUTAGE_S, MAX_UNCONFIRMED_OUTAGE_S = 30 * DAY_S, 300.0
# For this long after a step forward, what was booked or submitted before it does not expire by it.
DOUBT_S = 30 * DAY_S
MAX_STEPS = 50


class StoredClock(SteadyClock):
    def __init__(self, wall: Callable[[], float]) -> None:
        super().__init__(wall)
        self.steps: list[Step] = []  # that were adopted, oldest first
        self.nova_ahead_s: float | None = None
        self.checked_until_s = math.inf  # the last leader's time, until ours has been compared with it
        self._stepped_s: float | None = None  # when the step that waits was first seen

    def compare(self, novas_s: float | None) -> None:
        self.nova_ahead_s = None if novas_s is None else novas_s - self()

    def resume(self, saved: Mapping[str, Any] | None, max_gap_s: float = MAX_UNCONFIRMED_OUTAGE_S) -> None:
        """Go on from the saved time, plus the least that can have passed. The rest counts as a step."""
        self.checked_until_s = math.inf
        if not saved:
            return
        self.steps = [Step(*step) for step in saved.get("steps", ())]
        gap_s = self() - saved["time_s"]
        gaps_s = [gap_s]
        if self.nova_ahead_s is not None:
            novas_gap_s = gap_s + self.nova_ahead_s - (saved.get("nova_ahead_s") or 0.0)
            gaps_s.append(novas_gap_s)
            max_gap_s = MAX_OUTAGE_S if novas_gap_s >= -MIN_STEP_S else max_gap_s
        passed_s = min((one for one in gaps_s if -MIN_STEP_S <= one <= max_gap_s), default=0.0)
        if abs(gap_s - passed_s) > MIN_STEP_S:
            self.follow(passed_s - gap_s)

    def saved(self, step: Step | None = None) -> dict[str, Any]:
        """With `step`, as it will be once that is adopted."""
        step_s = step.step_s if step else 0.0
        return {
            "time_s": self() + step_s,
            "nova_ahead_s": None if self.nova_ahead_s is None else self.nova_ahead_s - step_s,
            "steps": [list(one) for one in (self._steps_with(step) if step else self.steps)],
        }

    def follow(self, step_s: float) -> None:
        super().follow(step_s)
        if self.nova_ahead_s is not None:
            self.nova_ahead_s -= step_s

    def step_to_adopt_s(self) -> float:
        """Call it in every cycle. It is 0 while there is no step, or one that may be wrong."""
        now_s, step_s = self.running_s(), self.step_s
        if not step_s:
            self._stepped_s = None
            return 0.0
        if self._stepped_s is None:
            self._stepped_s = now_s
        if abs(step_s) <= MAX_SKEW_S:
            return step_s
        wait_s = UNCONFIRMED_AFTER_S if self.nova_ahead_s is None else CONFIRMED_AFTER_S
        return step_s if now_s - self._stepped_s >= wait_s and not self._nova_objects() else 0.0

    def adopt(self, step: Step) -> None:
        """Call it when the stored times have been moved by the step."""
        self.steps, self._stepped_s = self._steps_with(step), None
        self.follow(step.step_s)

    def surely_s(self, doubt_s: float = DOUBT_S) -> float:
        """A time that has been reached even if each step forward of the last `doubt_s` was wrong."""
        now_s = self()
        doubted_s = sum(max(one.step_s, 0.0) for one in self.steps if now_s - one.time_s < doubt_s)
        return now_s + min(-doubted_s, self.skew_s)

    def ago_s(self, age_s: float) -> float:
        """Whatever is dated before this is surely older than `age_s`."""
        return self.surely_s(age_s) - age_s

    @property
    def skew_s(self) -> float:
        """How far Nova's clock is ahead, if that is known and more than a slow answer explains."""
        ahead_s = self.nova_ahead_s or 0.0
        return ahead_s if abs(ahead_s) > MAX_SKEW_S else 0.0

    def problems(self) -> dict[str, str]:
        """For the operator, by their kind."""
        now_s, problems = self(), {}
        if self.step_s:
            outcome = "Nova's clock did not" if self._nova_objects() else "it is adopted if it lasts"
            problems["step"] = (
                f"the controller's clock has stepped {_by(self.step_s)}, and {outcome}. "
                "The controller goes on with its earlier time"
            )
        if self.steps and now_s - self.steps[-1].time_s < HOUR_S:
            step_s = self.steps[-1].step_s
            if abs(step_s) > MAX_SKEW_S:
                problems["adopted"] = f"the controller has adopted a step of its clock {_by(step_s)}"
        if self.skew_s:
            side = "behind" if self.skew_s > 0 else "ahead of"
            problems["skew"] = f"the controller's clock is {in_words(self.skew_s)} {side} Nova's"
        return problems

    def _nova_objects(self) -> bool:
        return self.nova_ahead_s is not None and abs(self.nova_ahead_s) < abs(self.nova_ahead_s - self.step_s)

    def _steps_with(self, step: Step) -> list[Step]:
        steps = [one._replace(time_s=one.time_s + step.step_s) for one in self.steps] + [step]
        if len(steps) > MAX_STEPS:
            # The oldest is added to the next, so that it is doubted for longer, and never for less.
            first, second = steps.pop(0), steps[0]
            steps[0] = second._replace(step_s=max(first.step_s, 0.0) + max(second.step_s, 0.0))
        return steps


def in_words(seconds: float) -> str:
    for name, size_s in (("days", DAY_S), ("hours", HOUR_S), ("minutes", 60)):
        if abs(seconds) >= 2 * size_s:
            return f"{abs(seconds) / size_s:.0f} {name}"
    return f"{abs(seconds):.0f} seconds"


def _by(step_s: float) -> str:
    return f"{'forward' if step_s > 0 else 'back'} by {in_words(step_s)}"
