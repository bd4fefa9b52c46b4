"""The first stage: it removes most air showers from the raw hits, and keeps nearly all neutrinos."""

from gvdnn.events.keys import Split
from gvdnn.pipeline.card import Threshold
from gvdnn.samples.classes import EXTRA_BACKGROUNDS
from gvdnn.statistics.estimates import Proportion, effective_size
from gvdnn.statistics.thresholds import passes, threshold_at_recall
from gvdnn.training.assessment import FIRM_EVENTS, Assessment
from gvdnn.training.settings import Probability
from gvdnn.training.splits import Samples
from gvdnn.training.stages.event_classifier import EventModule, EventSettings


class EasSuppressionSettings(EventSettings):
    recall: Probability


class EasSuppression(EventModule[EasSuppressionSettings]):
    name = "eas_suppression"
    settings_type = EasSuppressionSettings

    def assess(self, samples: Samples) -> Assessment:
        rows, recall = self.scored_rows(samples, Split.VALIDATION), self.settings.recall
        signal, eas = rows.take(rows.neutrino), rows.take(rows.eas)
        self.require(signal, "neutrino")
        cut = threshold_at_recall(signal.logit, signal.weight, recall)
        kept = Proportion.weighted(passes(signal.logit, cut), signal.weight)
        how = f"It keeps {kept} of the {kept.total:,} validation neutrinos after {self.settings.selection}"
        if not (firm := effective_size(signal.weight) * (1 - recall) >= FIRM_EVENTS):
            how += f", which are too few to set a recall of {recall:g} firmly"
        passing = Proportion.weighted(passes(eas.logit, cut), eas.weight).value

        test = self.scored_rows(samples, Split.TEST)
        extras = [name for name in self.settings.mixture if name in EXTRA_BACKGROUNDS]
        return Assessment(
            Threshold(logit=cut, how=how, reaches_target=firm),
            [*self.measurements(test, cut), *self.from_the_trigger(test, cut, samples, extras)],
            loss=1.0 if passing is None else passing,
            figure=self.figure(test, cut, samples),
        )
