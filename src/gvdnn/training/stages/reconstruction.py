"""The stage that gives the muon's direction and energy, from the hits that the noise filter keeps."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import torch
from matplotlib.figure import Figure
from pydantic import NonNegativeFloat
from torch import Tensor

from gvdnn.core.errors import UserError
from gvdnn.events.keys import Split
from gvdnn.events.table import Columns
from gvdnn.networks.encoder import Encoded
from gvdnn.networks.models import Output
from gvdnn.networks.ragged import Ragged
from gvdnn.networks.reconstructor import OUTPUTS, Estimate, Reconstructor
from gvdnn.networks.tracks import DEGREE, angles_of
from gvdnn.pipeline.card import NO_THRESHOLD
from gvdnn.pipeline.kinds import RECONSTRUCTION
from gvdnn.reconstruction import accuracy
from gvdnn.reports.style import legend_above, panels, styled
from gvdnn.statistics.estimates import Proportion
from gvdnn.training.assessment import Assessment, Measurement, title_of
from gvdnn.training.batches import FAINT_BELOW, Batch
from gvdnn.training.settings import Recipe, StageSettings
from gvdnn.training.splits import Samples
from gvdnn.training.stages.base import StageModule

FREEDOM = 4.0  # the degrees of freedom of the Student distribution by whose likelihood the ellipse learns its shape


class ReconstructionSettings(StageSettings):
    energy: Literal["auto", "muon_energy", "energy"]
    t_res_weight: NonNegativeFloat


class Reconstruction(StageModule[ReconstructionSettings]):
    name = RECONSTRUCTION
    settings_type = ReconstructionSettings
    network: Reconstructor

    @classmethod
    def check(cls, settings: ReconstructionSettings, recipe: Recipe) -> None:
        super().check(settings, recipe)
        if recipe.side_tasks:
            raise UserError(f"encoder.{cls.name} cannot have side_tasks")

    @classmethod
    def obstacle(cls, settings: ReconstructionSettings, samples: Samples) -> str | None:
        for column in ("zenith", "azimuth", _energy_column(settings, samples)):
            if name := _lacking(column, settings, samples):
                source = samples[name].sample.account.sources[0]
                return f"{source}: the events of {name} have no true {column}, which {cls.name} would learn"
        return None

    def setup(self, stage: str) -> None:
        self._choose_energy(self.trainer.datamodule.samples)  # type: ignore[attr-defined]

    def _choose_energy(self, samples: Samples) -> None:
        """Replace `auto` in the settings, so that the card says which energy was learnt."""
        self.settings = self.settings.model_copy(update={"energy": _energy_column(self.settings, samples)})

    def forward(self, events: Ragged) -> Output:
        """In training, run the encoder alone: the losses run the head themselves, for every step of its fit."""
        if not self.training:
            return super().forward(events)
        tokens, latent = self.network.encoder(events)
        return Output(latent, latent[:, :0], tokens)

    def task_losses(self, output: Output, batch: Batch) -> dict[str, Tensor]:
        with torch.autocast(output.latent.device.type, enabled=False):
            found = self.network.estimate(Encoded(output.tokens, output.latent))
        # Faint events are drawn less often. Errors would not cover if they were learnt as if such events were rare.
        frequency = batch.weight * torch.where(batch.n_true_hits < FAINT_BELOW, 1 / self.recipe.faint_share, 1)
        frequency = frequency / frequency.mean()
        return {
            **_direction_losses(found, batch, frequency),
            "energy": _energy_loss(found, batch.truth[self.settings.energy], frequency),
            "t_res": self.settings.t_res_weight * _t_res_loss(found, output, batch),
        }

    def assess(self, samples: Samples) -> Assessment:
        self._choose_energy(samples)
        validation, test = self._rows(samples, Split.VALIDATION), self._rows(samples, Split.TEST)
        errors = accuracy.angular_error(validation)
        by_class = {name: test.take(test.sample == name) for name in self.settings.mixture}
        by_class = {name: rows for name, rows in by_class.items() if len(rows.sample)}
        return Assessment(
            NO_THRESHOLD,
            list(self._measurements(test, by_class)),
            loss=float(np.median(errors)) if len(errors) else 180.0,
            figure=_figure(title_of(samples, self.settings), by_class),
        )

    def _rows(self, samples: Samples, split: Split) -> Columns:
        """Return the outputs and the truth of the selected events that have one."""
        parts = []
        for events, scores in self.scored_chunks(samples, split):
            outputs = Columns(zip(OUTPUTS, scores.reshape(-1, len(OUTPUTS)).T, strict=True), sample=events.rows.sample)
            parts.append(accuracy.with_truth(outputs, events.rows, self.settings.energy))
        rows = Columns.concatenate(parts)
        return rows.take(np.isfinite(rows.true_log10_energy))

    def _measurements(self, rows: Columns, by_class: dict[str, Columns]) -> Iterator[Measurement]:
        after, energy = f"after {self.settings.selection}", accuracy.ENERGIES[self.settings.energy]
        for key, label, within in (
            ("radius_90", f"truth within radius_90, {after}", accuracy.within_radius),
            ("ellipse", "  within the ellipse", accuracy.within_ellipse),
            ("energy_error", "  within the energy's error", accuracy.within_energy_error),
        ):
            yield Measurement.of(f"within_{key}", label, Proportion.of(within(rows).sum(), len(rows.sample)))
        for name, own in by_class.items():
            total, dex = len(own.sample), float(accuracy.energy_error(own).mean())
            median, tail = map(float, np.quantile(accuracy.angular_error(own), [0.5, 0.9]))
            text, numbers = f"{median:.2f}°; 90% within {tail:.1f}°", {"value": median, "at_90": tail, "total": total}
            yield Measurement(f"{name}_angular_error", f"median angular error of {name}", text, f"{total:,}", numbers)
            label, numbers = f"  mean error of {energy}", {"value": dex, "total": total}
            yield Measurement(f"{name}_energy_error", label, f"{dex:.2f} dex", f"{total:,}", numbers)


def _lacking(column: str, settings: ReconstructionSettings, samples: Samples) -> str | None:
    """Return a class of the mixture in which no training event has this truth."""
    columns = {name: samples[name].triggers[Split.TRAIN].rows[column] for name in settings.mixture if name in samples}
    return next((name for name, values in columns.items() if not np.isfinite(values).any()), None)


def _energy_column(settings: ReconstructionSettings, samples: Samples) -> str:
    if settings.energy != "auto":
        return settings.energy
    return "energy" if _lacking("muon_energy", settings, samples) else "muon_energy"


def _direction_losses(found: Estimate, batch: Batch, frequency: Tensor) -> dict[str, Tensor]:
    """Zenith and azimuth count apart, or one string, which shows no azimuth, would be answered with the vertical."""
    size, known = len(frequency), (batch.truth["zenith"] + batch.truth["azimuth"]).isfinite()
    true_zenith, true_azimuth = batch.truth["zenith"].nan_to_num(), batch.truth["azimuth"].nan_to_num()
    zenith, azimuth = angles_of(found.directions[:, :size])
    in_zenith, turn = true_zenith - zenith, (true_azimuth - azimuth + 180) % 360 - 180
    in_azimuth = turn * (sin_true := (DEGREE * true_zenith).sin())
    # Nearly the logarithm of the error: halving it is worth about as much in the core as in the tail.
    distance = 4 * (torch.stack([in_zenith, in_azimuth]).square() + 0.1).pow(1 / 8).sum(0)
    direction = 0.6 * distance[-1] + 0.4 * distance[:-1].mean(0)

    in_zenith, in_azimuth, turn, zenith = (values[-1].detach() for values in (in_zenith, in_azimuth, turn, zenith))
    of_zenith, mixed, of_azimuth = found.spread[:size].unbind(1)
    determinant = of_zenith * of_azimuth - mixed**2
    pull = (of_azimuth * in_zenith**2 - 2 * mixed * in_zenith * in_azimuth + of_zenith * in_azimuth**2) / determinant
    shape = determinant.log() / 2 + (1 + FREEDOM / 2) * (pull / FREEDOM).log1p()
    haversine = (DEGREE / 2 * in_zenith).sin() ** 2 + sin_true * (DEGREE * zenith).sin() * (
        DEGREE / 2 * turn
    ).sin() ** 2
    angle = 2 / DEGREE * haversine.clamp(0, 1).sqrt().asin()
    radius = _quantile_loss(found.log_radius[:size], angle, accuracy.DIRECTION_COVERAGE)
    ellipse = _quantile_loss(found.log_ellipse[:size], pull.detach().clamp(min=0).sqrt(), accuracy.DIRECTION_COVERAGE)
    return {
        "direction": (known * batch.weight * direction).mean(),
        "errors": (known * frequency * (0.2 * shape + 2 * radius + ellipse)).mean(),
    }


def _energy_loss(found: Estimate, energy: Tensor, frequency: Tensor) -> Tensor:
    truth = energy.nan_to_num().clamp(min=accuracy.LOWEST_ENERGY).log10()
    error = (found.log10_energy[: len(truth)] - truth).abs()
    covering = _quantile_loss(found.log_energy_error[: len(truth)], error.detach(), accuracy.ENERGY_COVERAGE)
    return (energy.isfinite() * frequency * (2 * error + 0.5 * covering)).mean()


def _t_res_loss(found: Estimate, output: Output, batch: Batch) -> Tensor:
    """Compare the residuals at each step with the true ones, which tracks that hits cannot tell apart share."""
    assert output.tokens.events
    index = output.tokens.hit_index[: int(output.tokens.events.offsets[len(batch.weight)])]  # of the labelled events
    truth = batch.t_res[index]
    weight = batch.hit_weight[index] * (batch.signal[index] & truth.isfinite())
    return (weight * ((found.residuals[:, : len(index)] - truth.nan_to_num()).abs() / 3).log1p()).mean()


def _quantile_loss(log_bound: Tensor, error: Tensor, share: float) -> Tensor:
    """Return the pinball loss, which is least where the bound holds the error in this share of similar events."""
    excess = (error + 1e-4).log() - log_bound
    return torch.maximum(share * excess, (share - 1) * excess)


@styled()
def _figure(title: str, by_class: dict[str, Columns]) -> Figure:
    figure, (direction, energy) = panels(1, 2)
    for name, rows in by_class.items():
        direction.ecdf(accuracy.angular_error(rows), label=name)
        energy.ecdf(accuracy.energy_error(rows))
    direction.set(title=title, xlabel="angular error, degrees", ylabel="fraction within", xlim=(0.05, 180))
    direction.set(xscale="log")
    energy.set(xlabel="error of log10 of the energy", xlim=(0, 2))
    legend_above(figure)
    return figure
