"""The policy file: one ONNX model that maps rows of features to scores, and says what it was trained for."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nova_green.core.jobs.queue import QUEUE_FEATURE_VERSION, QUEUE_FEATURES
from nova_green.core.jobs.routing import ROUTING_FEATURE_VERSION, ROUTING_FEATURES
from nova_green.core.placement.features import (
    COST_FEATURE_VERSION,
    COST_FEATURES,
    FORECAST_FEATURE_VERSION,
    FORECAST_FEATURES,
    PLACEMENT_FEATURE_VERSION,
    PLACEMENT_FEATURES,
)
from nova_green.core.placement.lifetimes import AGE_BINS, EVERYONE, NOTHING_KNOWN, Cohorts
from nova_green.core.site import forecast as site
from nova_green.core.site.features import SITE_ACTIONS, SITE_FEATURE_VERSION, SITE_FEATURES
from nova_green.policy.cost import check_cost
from nova_green.policy.graph import read_graph
from nova_green.policy.protobuf import Message, read_metadata
from nova_green.policy.shapes import Refused
from nova_green.policy.source import METADATA_KEY, PolicyError, digest_of, read_model

FORMAT_VERSION = 1
COHORTS_KEY = "nova_green.cohorts"

# The features that this release can compute, by kind and feature version.
KNOWN_FEATURES: dict[tuple[str, int], tuple[str, ...]] = {
    ("placement", PLACEMENT_FEATURE_VERSION): PLACEMENT_FEATURES,
    ("placement", FORECAST_FEATURE_VERSION): FORECAST_FEATURES,
    ("placement", COST_FEATURE_VERSION): COST_FEATURES,
    ("site", SITE_FEATURE_VERSION): SITE_FEATURES,
    ("site", site.FORECAST_FEATURE_VERSION): site.FORECAST_FEATURES,
    ("queue", QUEUE_FEATURE_VERSION): QUEUE_FEATURES,
    ("routing", ROUTING_FEATURE_VERSION): ROUTING_FEATURES,
}
# What each kind gives for a row of features, where that is not a single score.
OUTPUT_SHAPES = {"site": (len(SITE_ACTIONS),)}


@dataclass(frozen=True)
class PolicyInfo:
    kind: str
    feature_version: int
    features: tuple[str, ...]
    scenario: str
    seed: int
    validation: dict[str, Any]

    def to_metadata(self) -> dict[str, str]:
        return {METADATA_KEY: json.dumps({"format_version": FORMAT_VERSION, **asdict(self)})}


class Policy:
    """A checked model. Do not carry one across a fork."""

    def __init__(self, model: bytes, name: str, kind: str | None = None) -> None:
        # Imported late, so that a broken onnxruntime costs the policy but not the rules.
        from nova_green.policy.runtime import open_session

        self.name, self.model, self.digest = name, model, digest_of(model)
        try:
            message = Message(model)
            metadata = read_metadata(message)
            self.info, self.cohorts = _read_info(metadata, name, kind), _read_cohorts(metadata, name)
            check_cost(read_graph(message), len(self.info.features))
            self._session = open_session(model)
        except PolicyError:
            raise
        except Refused as error:
            raise PolicyError(f"{name}: {_one_line(error)}") from error
        except Exception as error:  # onnxruntime's errors share no base class
            raise PolicyError(f"{name}: not an ONNX model that can be run: {_one_line(error)}") from error
        self._input, self._shape = self._session.get_inputs()[0].name, OUTPUT_SHAPES.get(self.info.kind, ())
        # Two sizes, because a model exported with a fixed batch would pass one.
        for rows in (2, 5):
            trial = np.linspace(0, 1, rows * len(self.info.features), dtype=np.float32)
            self.score(trial.reshape(rows, -1))

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process opens a session of its own."""
        return Policy, (self.model, self.name)

    def score(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        """One finite score for each row; from a site policy, a row of `SITE_ACTIONS`.

        A version of the features only adds columns, so an older policy is given the first ones.
        """
        if features.shape[1] > len(self.info.features):
            features = np.ascontiguousarray(features[:, : len(self.info.features)])
        try:
            scores = self._session.run(None, {self._input: features})[0].reshape(len(features), *self._shape)
            finite = np.isfinite(scores).all()
        except Exception as error:
            wanted = f"{self._shape[0]} actions" if self._shape else "one score"
            raise PolicyError(f"{self.name}: does not give {wanted} a row: {_one_line(error)}") from error
        if not finite:
            raise PolicyError(f"{self.name}: gives scores that are not finite")
        return scores


def cohorts_metadata(cohorts: Cohorts) -> dict[str, str]:
    use = [None if np.isnan(share) else round(share, 4) for share in cohorts.use.tolist()]
    remaining_s = cohorts.remaining_s.round().astype(np.int64).tolist()
    fields = {"keys": cohorts.keys.tolist(), "remaining_s": remaining_s, "use": use}
    return {COHORTS_KEY: json.dumps(fields, separators=(",", ":"))}


def load_policy(path: Path, kind: str | None = None) -> Policy:
    return Policy(read_model(path), str(path), kind)


def _read_info(metadata: dict[str, str], name: str, kind: str | None) -> PolicyInfo:
    try:
        fields = json.loads(metadata[METADATA_KEY])
        if fields["format_version"] != FORMAT_VERSION:
            raise PolicyError(f"{name}: policy format {fields['format_version']} needs a newer nova-green")
        info = PolicyInfo(
            kind=str(fields["kind"]),
            feature_version=int(fields["feature_version"]),
            features=tuple(map(str, fields["features"])),
            scenario=str(fields["scenario"]),
            seed=int(fields["seed"]),
            validation=dict(fields["validation"]),
        )
    except (KeyError, TypeError, ValueError, OverflowError, RecursionError) as error:
        raise PolicyError(
            f"{name}: not a nova-green policy: its metadata is missing or incomplete"
        ) from error
    if kind is not None and info.kind != kind:
        raise PolicyError(f"{name}: is a {info.kind} policy, where a {kind} policy is needed")
    expected = KNOWN_FEATURES.get((info.kind, info.feature_version))
    if expected is None:
        raise PolicyError(f"{name}: version {info.feature_version} of the {info.kind} features is unknown")
    if info.features != expected:
        raise PolicyError(f"{name}: expects features {', '.join(info.features)}, not {', '.join(expected)}")
    return info


def _read_cohorts(metadata: dict[str, str], name: str) -> Cohorts:
    if COHORTS_KEY not in metadata:
        return NOTHING_KNOWN
    try:
        fields = json.loads(metadata[COHORTS_KEY])
        keys = np.array(fields["keys"], dtype=np.int64)
        remaining_s, use = (np.array(fields[key], dtype=float) for key in ("remaining_s", "use"))
        if (
            keys.shape == use.shape == (len(keys),)
            and remaining_s.shape == (len(keys), AGE_BINS)
            and keys[0] == EVERYONE
            and (keys[1:] > keys[:-1]).all()
            and ((remaining_s >= 0) & (remaining_s < 1e10)).all()
            and not ((use < 0) | (use > 1)).any()
        ):
            return Cohorts(keys, remaining_s, use)
    except (KeyError, TypeError, ValueError, IndexError, OverflowError, RecursionError):
        pass
    raise PolicyError(f"{name}: its table of lifetimes and CPU use is damaged")


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())
