"""The backgrounds that most Monte Carlo lacks, from our simulator in the user's detector."""

from collections.abc import Iterable, Iterator

import numpy as np

from gvdnn.core.console import say
from gvdnn.core.errors import UserError
from gvdnn.events.table import Events
from gvdnn.samples.classes import CLASSES
from gvdnn.samples.drawing import sampling_rank
from gvdnn.samples.sample import Sample
from gvdnn.samples.settings import Sampling
from gvdnn.simulation.apparatus import Apparatus
from gvdnn.simulation.overlay import on_noise_of
from gvdnn.simulation.simulator import Chunk, Simulator

FEWEST = 100  # triggers, so that every split has some


def open_extras(names: Iterable[str], settings: Sampling, n_eas: int) -> dict[str, Sample]:
    """Open those that the detector can be simulated for, and say why the others are missing."""
    samples: dict[str, Sample] = {}
    missing: dict[str, list[str]] = {}  # by cause
    detector = settings.reader().known_detector()
    for name in names:
        if size := settings.data.events.get(name, max(round(CLASSES[name].per_eas * n_eas), FEWEST)):
            try:
                Simulator(name, detector, settings.simulation)(Chunk(settings.seed, 0, 1))
                samples[name] = Sample(name, settings, [], size)
            except UserError as error:
                missing.setdefault(str(error), []).append(name)
    for cause, lost in missing.items():
        say(f"The extra backgrounds {', '.join(lost)} are left out, because {cause}.")
    return samples


def with_noise_of(donors: Events, chunks: Iterable[Events], settings: Sampling) -> Iterator[Events]:
    """Give each event the noise of one of the `donors`, which its key picks."""
    apparatus = Apparatus.of(settings.reader().known_detector(), settings.simulation)
    for events in chunks:
        picked = sampling_rank(events.rows.key) % np.uint64(len(donors))
        yield on_noise_of(donors.take(picked.astype(np.int64)), events, apparatus)
