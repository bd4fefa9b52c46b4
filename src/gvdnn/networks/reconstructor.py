"""The network that gives a muon's direction and energy. It steers a track fit, and is trained through that fit.

A fit alone is precise on clean times but falls into false minima, and a network alone is robust but coarse. Here the
network says where the fit starts and, before each step, what each hit is worth and how far the step may go.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from gvdnn.events.light import GROUP_INDEX, LAG, LIGHT_SPEED
from gvdnn.networks.architecture import Architecture
from gvdnn.networks.encoder import Encoded
from gvdnn.networks.models import Network, perceptron
from gvdnn.networks.tracks import DEGREE, N_PARAMETERS, Grouping, Track, View, angles_of, inverse

OUTPUTS = (
    *("zenith", "azimuth", "radius_90", "ellipse_major", "ellipse_minor", "ellipse_angle"),
    *("log10_energy", "log10_energy_error"),
)
TIME_SCALES = (6.0, 3.0, 1.5, 1.0)  # m of light, one for each step; at first, a larger residual counts for less
LENGTH = 10.0  # m; a typical distance from the track, and the unit of the lengths that layers give
RELATIVE_DAMPING = 1e-3  # it keeps the equations solvable in float32 where hits leave a parameter open
TYPICAL_LOG10_ENERGY = 2.5
MAX_GRADIENT = 1.5  # of one event, over the mean of its batch


class Estimate(NamedTuple):
    """What the head finds. Angles are in degrees, and what is not marked is (events,)."""

    directions: Tensor  # (1 + steps, events, 3) at the start and after each step
    residuals: Tensor  # (steps, attended hits) ns, before each step
    spread: Tensor  # (events, 3) a covariance, as zenith^2, zenith azimuth and azimuth^2; it gives the ellipse's shape
    log_ellipse: Tensor  # the ellipse's size, in the standard deviations of `spread`
    log_radius: Tensor
    log10_energy: Tensor
    log_energy_error: Tensor


class Step(nn.Module):
    """One Gauss-Newton step, in which each hit has an equation for its time and one for its distance from the track.

    The second brings in the charges. An event's state carries what the residuals have shown, such as a timing spread.
    """

    identity: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.from_view, self.from_state = nn.Linear(6, width, bias=False), nn.Linear(width, width, bias=False)
        self.hit = nn.Sequential(nn.SiLU(), nn.Linear(width, width), nn.SiLU())
        self.update = perceptron((2 * width + 4, width, width), nn.SiLU)
        self.terms, self.prior = _starting_small(width, 4), _starting_small(width, 2 * N_PARAMETERS)
        self.register_buffer("identity", torch.eye(N_PARAMETERS), persistent=False)

    def forward(
        self, tokens: Tensor, weight: Tensor, state: Tensor, track: Track, view: View, grouping: Grouping, scale: float
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the step, its covariance and the new state."""
        upward = track.axes[:, :, 2]
        cos_zenith, sinking, _ = grouping.per_hit(upward).split(1, dim=1)
        light_upward = (cos_zenith + LAG * sinking * view.side[:, :1]) / GROUP_INDEX  # modules look down
        lengths = torch.cat([view.residual, view.along / (3 * LENGTH), view.distance / 3], dim=1).asinh()
        features = torch.cat([lengths, view.side, light_upward], dim=1)
        hidden = self.hit(tokens + self.from_view(features) + grouping.per_hit(self.from_state(state)))
        mean = grouping.total(weight * hidden) / grouping.total(weight)
        in_cluster = ((track.axes * track.point[:, None, 1:]).sum(2) / (5 * LENGTH)).asinh()
        state = state + self.update(torch.cat([state, mean, upward[:, :1], in_cluster], dim=1))

        trust, delay, distance = self.terms(hidden).split([2, 1, 1], dim=1)
        equations = view.equations(3 * delay, LENGTH * softplus(distance + 0.5))
        late, far = equations[:, :, N_PARAMETERS].split(1, dim=1)
        variances = torch.cat([late * late + scale**2, 0.25 * far * far + LENGTH**2 / 4], dim=1)
        weighted = (4 * weight * (2 * trust - 1).sigmoid() / variances)[:, :, None] * equations[:, :, :N_PARAMETERS]
        sums = grouping.total((weighted[:, :, :, None] * equations[:, :, None]).sum(1))
        information, pull = sums.split([N_PARAMETERS, 1], dim=2)

        firmness, guess = self.prior(state)[:, :, None].split(N_PARAMETERS, dim=1)
        damping = 1e-4 + (2 * firmness - 4).sigmoid()
        diagonal = (damping + RELATIVE_DAMPING * information) * self.identity
        covariance = inverse(information + diagonal, self.identity)
        return (covariance * (pull + damping * LENGTH * guess).mT).sum(2), covariance, state


class Reconstructor(Network):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        width = architecture.width
        self.hit_start, self.event_start = _starting_small(width, 3), _starting_small(width, 6)
        self.tokens, self.state = nn.Linear(width + 1, width), nn.Linear(width + 2, width)
        self.step, self.step_numbers = Step(width), nn.Parameter(torch.zeros(len(TIME_SCALES), 1, width))
        self.head = perceptron((width + 2 + N_PARAMETERS, *architecture.head, 7), nn.SiLU)

    def scores(self, encoded: Encoded) -> Tensor:
        found = self.estimate(encoded)
        in_zenith, mixed, in_azimuth = found.spread.unbind(1)
        half_gap = (in_zenith - in_azimuth) / 2
        major = (in_zenith + in_azimuth) / 2 + (half_gap * half_gap + mixed * mixed).sqrt()
        minor = (in_zenith * in_azimuth - mixed * mixed) / major
        size = found.log_ellipse.exp()
        sizes = torch.stack([found.log_radius.exp(), size * major.sqrt(), size * minor.sqrt()]).clamp(max=180)
        angle = 90 + torch.atan2(-mixed, -half_gap) / (2 * DEGREE)
        energy = found.log10_energy, found.log_energy_error.exp()
        return torch.stack([*angles_of(found.directions[-1]), *sizes.unbind(), angle, *energy], dim=1)

    def estimate(self, encoded: Encoded) -> Estimate:
        assert encoded.tokens.events
        grouping, weight = Grouping(encoded.tokens.events), encoded.tokens.weight[:, None]
        charge, time, place = encoded.tokens.events.hits.T.split([1, 1, 3], dim=1)
        hits = torch.cat([LIGHT_SPEED * time, place], dim=1)
        amounts = grouping.total(torch.cat([weight, weight * charge], dim=1)).log1p()
        tokens = self.tokens(torch.cat([encoded.tokens.values, charge.log1p()], dim=1))
        state = self.state(torch.cat([encoded.latent, amounts - 3], dim=1))

        point, direction = self._start(encoded, hits, weight, grouping)
        directions, residuals = [], []
        for scale, number in zip(TIME_SCALES, self.step_numbers, strict=True):
            track = Track.along(_tamed(point), direction := _tamed(direction))
            view = View.of(hits, track, grouping)
            directions.append(direction)
            residuals.append(view.residual[:, 0])
            step, covariance, state = self.step(tokens, weight, state + number, track, view, grouping, scale)
            point, direction = track.after(step)
        directions.append(_tamed(direction))

        # The errors are learnt from the fit as it is: they must not bend it to suit themselves.
        in_zenith, mixed, _, in_azimuth = covariance[:, 3:, 3:].detach().flatten(1).unbind(1)
        of_fit = torch.cat([torch.stack([in_zenith, in_azimuth], dim=1).log() / 2, step.detach().asinh()], dim=1)
        raw = self.head(torch.cat([state, of_fit], dim=1))
        factor, more_zenith, more_azimuth = (12 * (raw[:, :3] / 4).tanh()).exp().unbind(1)
        log_ellipse, log_radius, log10_energy, log_energy_error = raw[:, 3:].unbind(1)
        in_zenith, in_azimuth = factor * in_zenith + more_zenith, factor * in_azimuth + more_azimuth
        return Estimate(
            torch.stack(directions),
            torch.stack(residuals) / LIGHT_SPEED,
            torch.stack([in_zenith, factor * mixed, in_azimuth], dim=1),
            log_ellipse + 1,
            log_radius + 1 + (in_zenith + in_azimuth).detach().log() / 2,
            log10_energy + TYPICAL_LOG10_ENERGY,
            log_energy_error,
        )

    def _start(self, encoded: Encoded, hits: Tensor, weight: Tensor, grouping: Grouping) -> tuple[Tensor, Tensor]:
        """Return a point and a direction. They are weighted sums of the hits' places, and so turn with the event."""
        centrality, ahead, beside = self.hit_start(encoded.tokens.values).split(1, dim=1)
        share = weight * (softplus(2 * centrality) + 1e-3)
        share = share / grouping.per_hit(grouping.total(share))
        centre = grouping.total(share * hits)
        time, offset = (hits - grouping.per_hit(centre)).split([1, 3], dim=1)
        direction = grouping.total(share * (ahead + (time / (5 * LENGTH)).tanh()) * offset) / LENGTH
        shift = grouping.total(share * beside * offset)

        # Hits on one string span no horizontal direction, so both are also moved along the cluster's own axes there.
        x, y = normalize(centre[:, 1:3] + 0.01).split(1, dim=1)
        outward, around, upward = (self.event_start(encoded.latent) + 0.2).view(-1, 3, 2).unbind(1)
        turn, move = torch.stack([outward * x - around * y, outward * y + around * x, upward], dim=2).unbind(1)
        return centre + torch.cat([torch.full_like(x, -LAG * LENGTH), shift + LENGTH * move], dim=1), direction + turn


def _starting_small(inputs: int, outputs: int) -> nn.Linear:
    """Return a layer that gives nearly 0 at first, so that an untrained network is a plain robust fit."""
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=0.01)
    nn.init.zeros_(layer.bias)
    return layer


def _tamed(values: Tensor) -> Tensor:
    """Return (events, columns) values whose gradient is capped event by event.

    A fit on the ridge between two minima has a gradient that would drown those of all other events.
    """

    def capped(gradient: Tensor) -> Tensor:
        size: Tensor = gradient.norm(dim=1, keepdim=True) + 1e-12
        return gradient * (MAX_GRADIENT * size.mean() / size).clamp(max=1)

    if values.requires_grad:
        values.register_hook(capped)
    return values
