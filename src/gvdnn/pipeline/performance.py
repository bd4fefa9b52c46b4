"""What a whole cascade lets through of each class, against its last threshold, as measured on Monte Carlo.

The events that it was measured on have shaped neither the weights nor the threshold. Rates are those of one cluster.
"""

from bisect import bisect_right

from gvdnn.core.settings import Settings
from gvdnn.events.calibration import Calibration
from gvdnn.samples.classes import CLASSES, EAS
from gvdnn.simulation.settings import Neutrinos
from gvdnn.statistics.estimates import Estimate, Proportion, binomial_interval, total_of

DAY = 86_400  # s


class Kept(Settings):
    """The neutrinos that pass the model's own threshold, by their true direction of motion and their true energy."""

    cos_zenith_edges: tuple[float, ...]
    log10_energy_edges: tuple[float, ...]  # GeV; the outer bins also hold the energies beyond them
    fractions: tuple[tuple[float, ...], ...]  # [zenith][energy], of the weight of all triggers


class ClassPerformance(Settings):
    simulated: bool  # by our simulator
    triggers: int
    rate_hz: float | None  # of triggers; None if the events have no live time
    at_reference: Estimate  # the fraction of triggers whose filtered hits pass h8s3, whichever stage stops them
    kept_at_reference: Proportion  # of triggers: the candidates that pass h8s3
    recall_at_reference: Proportion  # the same, of the triggers that pass h8s3

    # The four are of one length. The model's threshold is among the rising logits, and nothing passes the last.
    logits: tuple[float, ...]
    counts: tuple[int, ...]  # of the events that pass every other cut and have at least that logit
    fractions: tuple[float, ...]  # of the weight of all triggers
    trials: tuple[float, ...]  # so many unweighted triggers would fix the fraction as well

    kept: Kept | None = None
    flux: Neutrinos | None = None  # the simulator's settings, if these neutrinos came straight from it

    def passing(self, logit: float) -> Proportion:
        """Return the fraction of triggers that pass a threshold. Between two stored logits, the lower one counts."""
        place = max(bisect_right(self.logits, logit) - 1, 0)
        fraction, trials = self.fractions[place], self.trials[place]
        return Proportion(fraction, *binomial_interval(fraction * trials, trials), self.counts[place], self.triggers)

    def per_day(self, logit: float) -> Estimate | None:
        return None if self.rate_hz is None else self.passing(logit).times(DAY * self.rate_hz)

    def suppression(self, logit: float) -> Estimate:
        """Return the number of events at h8s3 for each that passes a threshold."""
        return self.passing(logit).times_estimate(self.at_reference.inverse()).inverse()


class Performance(Settings):
    classes: dict[str, ClassPerformance]  # any class may be missing
    target: float | None  # the suppression that the threshold was set for
    calibration: Calibration | None  # of the Monte Carlo
    other_cuts: dict[str, str]  # the `cut_sha256` of the other stages that events had to pass

    def background_per_day(self, logit: float) -> Estimate | None:
        """Return the sum over the backgrounds that have a rate, if the EAS are among them."""
        rates = self._per_day(logit, is_signal=False)
        return total_of(rates.values()) if EAS in rates else None

    def neutrinos_per_day(self, logit: float) -> Estimate | None:
        """Return the sum over the classes of neutrinos that have a rate, if there are any."""
        rates = self._per_day(logit, is_signal=True)
        return total_of(rates.values()) if rates else None

    def shortfall(self, logit: float) -> str | None:
        """Return a warning if the count of EAS at the model's threshold rules its target out."""
        if not (self.target and EAS in self.classes):
            return None
        measured = self.classes[EAS].suppression(logit)
        if measured.high is None or measured.high >= self.target:
            return None
        return f"The threshold was set for a suppression of {self.target:,.0f}, but other EAS show {measured:,.0f}."

    def _per_day(self, logit: float, is_signal: bool) -> dict[str, Estimate]:
        rates = {name: own.per_day(logit) for name, own in self.classes.items() if CLASSES[name].is_signal == is_signal}
        return {name: rate for name, rate in rates.items() if rate}
