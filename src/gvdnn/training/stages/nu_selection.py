"""The last stage: it picks neutrino candidates, from the hits that the noise filter keeps."""

from typing import Self, cast

from pydantic import Field, model_validator
from torch import Tensor

from gvdnn.events.keys import Split
from gvdnn.events.selection import Selection
from gvdnn.events.table import Array
from gvdnn.networks.gate import OPEN
from gvdnn.networks.models import EventClassifier, Output
from gvdnn.networks.veto import Veto
from gvdnn.pipeline.card import Threshold
from gvdnn.samples.classes import FLASH
from gvdnn.statistics.estimates import Proportion, effective_size
from gvdnn.statistics.thresholds import passes, threshold_at_suppression
from gvdnn.training.assessment import FIRM_EVENTS, Assessment
from gvdnn.training.batches import Batch
from gvdnn.training.splits import Samples
from gvdnn.training.stages.event_classifier import EventModule, EventSettings
from gvdnn.training.vetoing import set_veto, veto_loss


class NuSelectionSettings(EventSettings):
    suppression: float = Field(gt=1)

    @model_validator(mode="after")
    def _candidates_are_scored(self) -> Self:
        if Selection.named(self.selection).hits < self.min_hits:
            raise ValueError(f"the selection {self.selection} asks for fewer hits than min_hits={self.min_hits}")
        return self


class NuSelection(EventModule[NuSelectionSettings]):
    name = "nu_selection"
    settings_type = NuSelectionSettings
    trains_veto = True

    @property
    def veto(self) -> Veto | None:
        return cast(EventClassifier, self.network).veto

    def task_losses(self, output: Output, batch: Batch) -> dict[str, Tensor]:
        terms = super().task_losses(output, batch)
        if self.veto:
            terms["veto"] = veto_loss(self.veto, output.latent[: len(batch.neutrino)], batch)
        return terms

    def assess(self, samples: Samples) -> Assessment:
        if self.veto and self.veto.cut == OPEN and FLASH in samples:
            set_veto(self.network, self.veto, samples[FLASH])
        rows = self.scored_rows(samples, Split.VALIDATION)
        signal, eas = rows.take(rows.neutrino), rows.take(rows.eas)
        self.require(eas, "EAS")
        threshold = suppressing(eas.logit, eas.weight, self.settings.suppression, self.settings.selection)
        lost = Proportion.weighted(~passes(signal.logit, cut := threshold.logit), signal.weight).value

        test = self.scored_rows(samples, Split.TEST)
        return Assessment(
            threshold,
            [*self.measurements(test, cut), *self.from_the_trigger(test, cut, samples, self.settings.mixture)],
            loss=1.0 if lost is None else lost,
            figure=self.figure(test, cut, samples),
        )


def suppressing(logits: Array, weights: Array, suppression: float, selection: str) -> Threshold:
    """Set a threshold on validation EAS that, on average, lets at most 1 / `suppression` of other EAS pass.

    A threshold that k of n events pass lets (k + 1) / (n + 1) of new ones pass, so it allows for one event fewer.
    """
    size = effective_size(weights)
    fraction = max(1 / suppression - 1 / size, 0.1 / size)
    cut, _ = threshold_at_suppression(logits, weights, 1 / fraction)
    passing = Proportion.weighted(passes(logits, cut), weights)
    sample = f"{len(logits):,} validation EAS after {selection}"
    how = f"{passing.passed:,} of the {sample} pass it, which shows a suppression of {passing.as_suppression()}"
    if not (firm := size >= FIRM_EVENTS * suppression):
        how += f". Setting {suppression:,.0f}-fold firmly takes {FIRM_EVENTS * suppression:,.0f} such EAS"
    return Threshold(logit=cut, how=how, reaches_target=firm)
