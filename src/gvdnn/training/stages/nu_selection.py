"""The last stage that cuts: it picks neutrino candidates, from the hits that the noise filter leaves."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from pydantic import Field, model_validator
from torch import Tensor

from gvdnn.events.keys import Split
from gvdnn.events.selection import REFERENCE, Selection
from gvdnn.events.table import Columns
from gvdnn.networks.gate import OPEN
from gvdnn.networks.losses import focal_loss
from gvdnn.networks.models import Output
from gvdnn.pipeline.card import Threshold
from gvdnn.pipeline.kinds import NOISE_FILTER
from gvdnn.pipeline.stage import stages_before_filter
from gvdnn.samples.classes import EAS, FLASH, SIGNALS
from gvdnn.statistics.estimates import Proportion
from gvdnn.statistics.thresholds import passes
from gvdnn.thresholding.setting import set_threshold
from gvdnn.thresholding.tail import Tail
from gvdnn.thresholding.vetoing import cut_for, veto_logits, veto_of
from gvdnn.training.assessment import Assessment, Measurement, counted_weights, from_the_trigger
from gvdnn.training.batches import Batch
from gvdnn.training.splits import Samples
from gvdnn.training.stages.event_classifier import EventModule, EventSettings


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

    def task_losses(self, output: Output, batch: Batch) -> dict[str, Tensor]:
        terms = super().task_losses(output, batch)
        if veto := veto_of(self.network):
            logits = veto(output.latent[: len(batch.neutrino)])
            terms["veto"] = focal_loss(logits, batch.neutrino, batch.weight * (batch.neutrino | batch.flash))
        return terms

    def assess(self, samples: Samples) -> Assessment:
        """Set the threshold and measure the whole cascade, as `gvdnn threshold` does."""
        veto, veto_cut = veto_of(self.network), OPEN
        if veto:  # the threshold does not rely on the veto, whose cut depends on the threshold
            veto_cut = veto.cut.item()
            veto.cut.fill_(OPEN)
        rows = self.scored_rows(samples, Split.VALIDATION)
        self.require(rows.take(rows.eas), "EAS")
        threshold = self._threshold(samples, rows)
        if veto and FLASH in self.settings.mixture:
            if veto_cut == OPEN:
                events = samples[FLASH].events[Split.VALIDATION]
                passing = passes(self._triggers(samples, FLASH, rows, Split.VALIDATION).logit, threshold.logit)
                veto_cut = cut_for(veto_logits(self.network, events.take(passing[events.rows.trigger])), len(passing))
            veto.cut.fill_(veto_cut)
            rows = self.scored_rows(samples, Split.VALIDATION)
        signal, cut = rows.take(rows.neutrino), threshold.logit
        lost = Proportion.weighted(~passes(signal.logit, cut), signal.weight).value

        test = self.scored_rows(samples, Split.TEST)
        triggers = {name: self._triggers(samples, name, test, Split.TEST) for name in self.settings.mixture}
        return Assessment(
            threshold,
            list(self._measurements(samples, triggers, cut)),
            loss=1.0 if lost is None else lost,
            figure=self.figure(test, cut, samples),
            tails={name: Tail.of(own, samples[name].sample.account.simulated) for name, own in triggers.items()},
        )

    def _threshold(self, samples: Samples, rows: Columns) -> Threshold:
        eas = self._triggers(samples, EAS, rows, Split.VALIDATION)
        if np.isnan(eas.logit).all():  # the first stage has stopped all of a small sample
            eas = self._triggers(samples, EAS, rows, Split.VALIDATION, alone=True)
        return set_threshold(Tail.of(eas, samples[EAS].sample.account.simulated), self.settings.suppression).threshold

    def _triggers(self, samples: Samples, name: str, rows: Columns, split: Split, alone: bool = False) -> Columns:
        """Return a class's rows as `Tail.of` takes them. `alone` lets no earlier stage stop an event."""
        triggers, scored = samples[name].triggers[split], rows.take(rows.sample == name)
        for stage in () if alone else stages_before_filter(self.earlier):
            scores = stage.score(triggers.take(scored.trigger))[:, 0]
            scored = scored.take(passes(scores, stage.card.threshold.logit))
        logit = np.full(len(triggers), np.nan, np.float32)
        logit[scored.trigger] = scored.logit
        kept = passes(triggers.hits.hit_logit, self.earlier[NOISE_FILTER].card.threshold.logit)
        truth = triggers.rows.only("weight", "zenith", "energy", "live_time")
        return Columns(truth, logit=logit, h8s3=REFERENCE.passes(triggers, kept))

    def _measurements(self, samples: Samples, triggers: dict[str, Columns], cut: float) -> Iterator[Measurement]:
        weights = {name: counted_weights(samples[name].triggers[Split.TEST], name) for name in triggers}
        passed = {name: passes(rows.logit, cut) for name, rows in triggers.items()}
        fakes = Proportion.weighted(passed[EAS], weights[EAS], trials=triggers[EAS].h8s3)
        yield Measurement.of(f"{EAS}_passing", f"EAS at {REFERENCE} for each false candidate", fakes, True)

        def recall(names: list[str]) -> Proportion:
            parts = [
                Columns(
                    passed=passed[name], weight=self.settings.mixture[name] * weights[name] / weights[name].sum()
                ).take(triggers[name].h8s3)
                for name in names
            ]
            rows = Columns.concatenate(parts)
            return Proportion.weighted(rows.passed, rows.weight)

        signals = [name for name in triggers if name in SIGNALS]
        yield Measurement.of("recall", f"neutrino recall at {REFERENCE}", recall(signals))
        for name in signals:
            yield Measurement.of(f"{name}_recall", f"  of {name}", recall([name]))
        for name in triggers:
            yield from_the_trigger(samples[name], passed[name])
