"""All that a calibration has found. `calibration.json` holds exactly this."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

from gvdnn.calibration.comparison import ChiSquare, Means, agreement
from gvdnn.calibration.summaries import Summary
from gvdnn.events.calibration import Strength
from gvdnn.reports.results import INLINE
from gvdnn.statistics.estimates import UNLIKELY


class Comparison(NamedTuple):
    """The mean histograms of the data, and of Monte Carlo before and after the calibration."""

    summaries: dict[str, Summary]
    data: Means
    before: Means
    after: Means


@dataclass(frozen=True)
class BeforeAndAfter:
    after: ChiSquare = field(metadata=INLINE)
    before: ChiSquare

    @classmethod
    def of(cls, data: Means, before: Means, after: Means) -> Self:
        return cls(agreement(data, after), agreement(data, before))


@dataclass(frozen=True)
class Goodness:
    explains_data: bool
    fit: BeforeAndAfter = field(metadata=INLINE)
    scores: BeforeAndAfter | None  # those of the model, which were not fitted
    summaries: dict[str, BeforeAndAfter]

    @classmethod
    def of(cls, left: ChiSquare, fitted: Comparison, scores: Comparison | None) -> Self:
        """Judge a fit by its own chi-square, `left`, and by the model's scores. Either can fail it."""
        fit = BeforeAndAfter(left, agreement(fitted.data, fitted.before))
        of_scores = BeforeAndAfter.of(scores.data, scores.before, scores.after) if scores else None
        summaries = {
            name: BeforeAndAfter.of(one.data.only(name), one.before.only(name), one.after.only(name))
            for one in filter(None, (fitted, scores))
            for name in one.summaries
        }
        return cls(all(test.after.p_value >= UNLIKELY for test in (fit, of_scores) if test), fit, of_scores, summaries)


@dataclass(frozen=True)
class SampleCounts:
    sources: list[str]
    simulated: bool
    drawn: int
    excluded: int
    repeated: int
    selected: int


@dataclass(frozen=True)
class Result:
    format_version: int
    detector: str
    strengths: dict[str, Strength] = field(metadata=INLINE)
    left_out: dict[str, str]  # the reason for each distortion that was not fitted
    goodness_of_fit: Goodness
    correlations: dict[str, dict[str, float]]
    samples: dict[str, SampleCounts]
