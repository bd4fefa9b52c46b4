"""The first stage: it removes most air showers from the raw hits, and keeps nearly all neutrinos."""

from collections.abc import Iterator

from torch import Tensor

from gvdnn.events.keys import Split
from gvdnn.events.table import Array, Columns
from gvdnn.networks.gate import OPEN
from gvdnn.networks.models import Output
from gvdnn.pipeline.card import Threshold
from gvdnn.samples.classes import EAS, EXTRA_BACKGROUNDS, SIGNALS
from gvdnn.statistics.estimates import Proportion, effective_size
from gvdnn.statistics.placement import FIRM_EVENTS
from gvdnn.statistics.thresholds import passes, threshold_at_recall
from gvdnn.training.assessment import Assessment, Measurement, from_the_trigger
from gvdnn.training.batches import Batch
from gvdnn.training.gating import gate_loss, gate_measurements, set_cut
from gvdnn.training.settings import Probability
from gvdnn.training.splits import Samples
from gvdnn.training.stages.event_classifier import EventModule, EventSettings


class EasSuppressionSettings(EventSettings):
    recall: Probability


class EasSuppression(EventModule[EasSuppressionSettings]):
    name = "eas_suppression"
    settings_type = EasSuppressionSettings
    trains_gate = True

    def task_losses(self, output: Output, batch: Batch) -> dict[str, Tensor]:
        terms = super().task_losses(output, batch)
        if gate := self.network.gate:
            terms["gate"] = gate_loss(gate, output.scores[: len(batch.neutrino)], batch, self.training)
        return terms

    def assess(self, samples: Samples) -> Assessment:
        rows, recall, gate = self.scored_rows(samples, Split.VALIDATION), self.settings.recall, self.network.gate
        self.require(signal := rows.take(rows.neutrino), "neutrino")
        cut = threshold_at_recall(signal.logit, signal.weight, recall)
        if gate and gate.cut == OPEN:  # the threshold is then set anew, so that the recall counts the gate's losses
            set_cut(self.network, gate, samples, cut)
            signal = (rows := self.scored_rows(samples, Split.VALIDATION)).take(rows.neutrino)
            cut = threshold_at_recall(signal.logit, signal.weight, recall)
        eas = rows.take(rows.eas)
        kept = Proportion.weighted(passes(signal.logit, cut), signal.weight)
        how = f"It keeps {kept} of the {kept.total:,} validation neutrinos after {self.settings.selection}"
        if not (firm := effective_size(signal.weight) * (1 - recall) >= FIRM_EVENTS):
            how += f", which are too few to set a recall of {recall:g} firmly"
        passing = Proportion.weighted(passes(eas.logit, cut), eas.weight).value

        test = self.scored_rows(samples, Split.TEST)
        extras = [name for name in self.settings.mixture if name in EXTRA_BACKGROUNDS]
        measurements = list(self._measurements(test, cut))
        measurements += [from_the_trigger(samples[n], passes(test.logit[test.sample == n], cut)) for n in extras]
        if gate:
            measurements += gate_measurements(self.network, gate, samples, cut)
        return Assessment(
            Threshold(logit=cut, how=how, reaches_target=firm),
            measurements,
            loss=1.0 if passing is None else passing,
            figure=self.figure(test, cut, samples),
        )

    def _measurements(self, rows: Columns, cut: float) -> Iterator[Measurement]:
        def share(which: Array) -> Proportion:
            return Proportion.weighted(passes(rows.logit[which], cut), rows.weight[which])

        after = f"after {self.settings.selection}"
        yield Measurement.of(f"{EAS}_passing", f"EAS suppression, {after}", share(rows.eas), as_suppression=True)
        yield Measurement.of("recall", f"neutrino recall, {after}", share(rows.neutrino))
        for name in (name for name in self.settings.mixture if name in SIGNALS):
            yield Measurement.of(f"{name}_recall", f"  of {name}", share(rows.sample == name))
