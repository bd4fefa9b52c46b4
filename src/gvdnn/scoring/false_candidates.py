"""How many false candidates to expect among scored events, from what the model's card says of each background."""

from dataclasses import dataclass
from typing import Self

from gvdnn.events.selection import REFERENCE
from gvdnn.pipeline.cascade import Pipeline
from gvdnn.pipeline.performance import Performance
from gvdnn.reports.estimates import as_number
from gvdnn.samples.classes import CLASSES, EAS, EXTRA_BACKGROUNDS
from gvdnn.scoring.totals import Totals
from gvdnn.statistics.estimates import Estimate, total_of


@dataclass(frozen=True)
class FalseCandidates:
    expected: float | None  # None if no test event passed
    at_most: float  # the 95% upper limit
    test_eas_passed: int
    test_eas: int
    by_class: dict[str, Estimate]
    eas_like: Estimate | None  # the scored events that pass h8s3; None if every scored event is taken for an EAS

    @classmethod
    def among(cls, n_scored: int, totals: Totals | None, pipeline: Pipeline) -> Self | None:
        """Return None if the model has no figure. Older cards, and predictions without `totals`, know only of EAS."""
        last = pipeline.last_selection
        if last and totals and (performance := last.card.performance) and _can_be_scaled(performance):
            logit, eas_like = last.card.threshold.logit, totals.fraction_at_reference.times(totals.triggers.count)
            passing, by_class = (
                performance.classes[EAS].passing(logit),
                _by_class(performance, logit, eas_like, n_scored),
            )
        elif rate := pipeline.false_candidate_rate:
            passing, by_class, eas_like = rate, {EAS: rate.times(n_scored)}, None
        else:
            return None
        total = total_of(by_class.values())
        return cls(total.value or None, total.high or 0, passing.passed, passing.total, by_class, eas_like)

    def __str__(self) -> str:
        about = f"about {as_number(self.expected)} and " if self.expected else ""
        number = f"{about}at most {as_number(self.at_most)} (95% limit) false ones would be expected"
        tested = f"{self.test_eas_passed:,} of the model's {self.test_eas:,} test EAS passed."
        if not self.eas_like:
            return f"Were every event an air shower, {number}: {tested}"
        shares = [f"{CLASSES[name].label} {as_number(own.limit_if_zero())}" for name, own in self.by_class.items()]
        text = f"With {self.eas_like:,.0f} events at {REFERENCE}, {number}: {'; '.join(shares)}. {tested}"
        if missing := [CLASSES[name].label for name in EXTRA_BACKGROUNDS if name not in self.by_class]:
            text += f" The model has no figure for these backgrounds: {', '.join(missing)}."
        return text


def _can_be_scaled(performance: Performance) -> bool:
    return EAS in performance.classes and performance.classes[EAS].at_reference.low > 0


def _by_class(performance: Performance, logit: float, eas_like: Estimate, n_scored: int) -> dict[str, Estimate]:
    """The events at h8s3 tell the number of EAS triggers. All others may be noise, and the rest goes by its rate."""
    eas = performance.classes[EAS]
    n_eas, triggers = eas_like.times_estimate(eas.at_reference.inverse()), {}
    for name, own in performance.classes.items():
        if name == EAS:
            triggers[name] = n_eas
        elif not CLASSES[name].has_light:
            value, low, high = (max(n_scored - (end or 0), 0) for end in (n_eas.value, n_eas.high, n_eas.low))
            triggers[name] = Estimate(value, low, high)
        elif own.rate_hz and eas.rate_hz and not CLASSES[name].is_signal:
            triggers[name] = n_eas.times(own.rate_hz / eas.rate_hz)
    return {name: performance.classes[name].passing(logit).times_estimate(count) for name, count in triggers.items()}
