"""Setting the last threshold for a suppression, and saying in words what it rests on."""

import math
from dataclasses import dataclass

from gvdnn.core.errors import UserError
from gvdnn.events.selection import REFERENCE
from gvdnn.pipeline.card import Threshold
from gvdnn.statistics.estimates import Estimate
from gvdnn.statistics.placement import FIRM_EVENTS, FIT_REACH, Placement, place_threshold
from gvdnn.thresholding.tail import Tail

MOST_EVENTS = 3_000_000  # that may pass a threshold while it is set; they are held in memory


@dataclass(frozen=True)
class Setting:
    target: float
    placement: Placement
    suppression: Estimate  # as the events that set the threshold show it

    @property
    def threshold(self) -> Threshold:
        firm = self.placement.method != "highest event"
        return Threshold(logit=self.placement.logit, how=self._how(), reaches_target=firm)

    def _how(self) -> str:
        placement, trials = self.placement, self.placement.trials
        sample, shown = f"{placement.counted.total:,} EAS triggers", f"a suppression of {self.suppression:,.0f}"
        count = f"{placement.counted.passed:,} of {sample} pass it, which shows {shown}"
        if placement.method == "count":
            return f"It is set by a count: {count}"
        if placement.method == "earlier cuts":
            return f"The earlier cuts meet the target alone, so it is at the lowest EAS that passes them: {count}"
        if placement.method == "tail fit":
            held = f"{sum(not trial.failed for trial in trials)} of {len(trials)} smaller samples"
            how = f"It is set by a tail fit to {sample}, which gives {shown}. The fit's limit held on {held}"
        else:
            how = (
                f"The {sample} are too few to set a suppression of {self.target:,.0f} by a count, and "
                f"{self._why_no_fit()}. The threshold is above the highest of them, which shows {shown}"
            )
        if placement.expected < FIRM_EVENTS:
            how += f". A count takes about {self._needed(FIRM_EVENTS):,} such triggers"
        return how

    def _why_no_fit(self) -> str:
        if self.placement.trials:
            return "a tail fit has failed its checks"
        if self.placement.expected < FIT_REACH:
            return f"a tail fit takes at least {self._needed(FIT_REACH):,}"
        return "too few of them reach the last stage for a tail fit"

    def _needed(self, passing: float) -> int:
        """Return the number of triggers of which so many effective ones would pass, rounded up to two digits."""
        triggers = self.placement.counted.total * passing / self.placement.expected
        step = int(10 ** max(math.floor(math.log10(triggers)) - 1, 0))
        return step * math.ceil(triggers / step)


def set_threshold(eas: Tail, suppression: float) -> Setting:
    """Set the threshold that, on average, leaves one false candidate for `suppression` EAS at h8s3."""
    totals, rows = eas.totals, eas.highest(MOST_EVENTS, "weight")
    sample, at_reference = (
        f"the {totals.triggers.count:,} EAS that are to set the threshold",
        totals.fraction_at_reference,
    )
    if not at_reference.value:
        raise UserError(f"none of {sample} passes {REFERENCE} on filtered hits; give more events")
    if not len(rows.logit):
        raise UserError(f"the earlier cuts stop all of {sample}; give more events")
    placement = place_threshold(rows.logit, rows.weight, totals.triggers, at_reference.value / suppression)
    if placement.method == "count" and placement.counted.passed == MOST_EVENTS:
        raise UserError(f"over {MOST_EVENTS:,} of {sample} would pass it; give fewer events")
    shown = placement.passing.times_estimate(at_reference.inverse()).inverse()
    return Setting(suppression, placement, shown)
