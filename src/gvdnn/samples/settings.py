"""The samples that `data=` names, and what training and evaluation both ask of them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import numpy as np
from pydantic import NonNegativeInt

from gvdnn.core.console import progress
from gvdnn.core.errors import UserError, naming_file
from gvdnn.core.settings import Settings
from gvdnn.events.keys import key_of
from gvdnn.events.table import Array, Events
from gvdnn.io.part import Part

ClassName = Literal["eas", "nu_atm", "nu_cosm"]
SampleName = Literal["eas", "nu_atm", "nu_cosm", "exp"]
Files = str | list[str] | None


class Data(Settings):
    simulated: bool
    events: dict[SampleName, NonNegativeInt]
    eas: Files = None
    nu_atm: Files = None
    nu_cosm: Files = None
    exp: Files = None
    neutron: None = None  # these three are for ANAIS alone
    blank: None = None
    background: None = None

    @property
    def has_measured(self) -> bool:
        return bool(self.events["exp"] and (self.simulated or self.exp))


def sampling_rank(keys: Array) -> Array:
    """The events with the lowest lots are an even sample of all files. Lots are unrelated to the split."""
    return key_of(keys, keys)


def is_drawn(keys: Array, share: float) -> Array:
    return np.asarray(sampling_rank(keys) / 2.0**64 <= share)


def drawn(chunks: Iterable[Events], share: float) -> Iterator[Events]:
    return (events.take(is_drawn(events.rows.key, share)) for events in chunks)


def sampling_fraction(parts: Sequence[Part], limit: int) -> float:
    """Of the parts' entries, to get about `limit`."""
    total = 0
    with progress("counting", len(parts), unit="parts", leave=False, delay=1) as bar:
        for part in parts:
            with naming_file(part.name):
                total += part.count()
            bar.update()
    return limit / max(total, limit)


def require_truth(events: Events, name: SampleName) -> None:
    if "signal" not in events.hits:
        raise UserError(f"{events.rows.source[0]}: has no truth for its hits, so it cannot be data.{name}")


def weights_of(events: Events) -> Array:
    weights = events.rows.get("weight", np.ones(len(events))).astype(np.float32)
    if not np.all(np.isfinite(weights) & (weights >= 0)):
        raise UserError(f"{events.rows.source[0]}: has negative or missing event weights")
    return weights
