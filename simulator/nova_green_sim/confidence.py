"""Means of a few runs, with their uncertainty."""

from scipy import stats

from nova_green.core.arrays import Floats


def half_width(values: Floats) -> float:
    """Half the width of the 95% interval of the mean, for two values or more."""
    return float(stats.t.ppf(0.975, len(values) - 1) * values.std(ddof=1) / len(values) ** 0.5)


def interval(values: Floats, form: str = ".1f", unit: str = "") -> str:
    """The mean and, with several values, half of its 95% interval."""
    mean = f"{values.mean():{form}}{unit}"
    return mean if len(values) < 2 else f"{mean} ± {half_width(values):{form.lstrip('+z')}}"
