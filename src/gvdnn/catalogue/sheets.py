"""A sheet for one candidate: all that is known of it, and its hits."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gvdnn.catalogue.catalogue import Catalogue
from gvdnn.catalogue.cells import LABELS, cells_of
from gvdnn.catalogue.folders import Shard
from gvdnn.core.errors import FileError, UserError, naming_file
from gvdnn.events.exclusions import Exclusions
from gvdnn.events.table import Events
from gvdnn.io.formats import Format
from gvdnn.io.reading import Reader
from gvdnn.io.sources import Source
from gvdnn.pipeline.card import Card
from gvdnn.reconstruction.track_fit import fit_positions, fit_tracks, space_time, unit_vectors
from gvdnn.reports.display import event_display
from gvdnn.reports.page import Block, Plot, Table
from gvdnn.reports.style import styled
from gvdnn.statistics.thresholds import passes

TIME_SCALE = 10.0  # ns, of the residuals in the fit that places the drawn track


@styled()
def sheets_of(catalogue: Catalogue, wanted: int | Sequence[str]) -> list[Block]:
    """Return the sheets of so many best candidates, or of the named ones."""
    events = catalogue.ranked()
    if isinstance(wanted, int):
        events = events.head(wanted)
    elif unknown := set(wanted) - set(events["name"]):
        raise UserError(f"sheets: no candidate is called {min(unknown)}; the names are in candidates.csv")
    else:
        events = events[events["name"].isin(wanted)]
    blocks: list[Block] = []
    for (place, event), cells in zip(events.iterrows(), cells_of(events, catalogue.detector.site), strict=True):
        facts = [(LABELS[key], text) for key, text in cells.items() if key != "name"]
        half = -(-len(facts) // 2)
        rows = [(*left, *right) for left, right in zip(facts[:half], [*facts[half:], ("", "")], strict=False)]
        blocks.append(Table(f"The candidate {event['name']}.", ("quantity", "value", "quantity", "value"), rows))
        blocks.append(_display(catalogue, catalogue.shards[int(str(place))], event))
    return blocks


def _display(catalogue: Catalogue, shard: Shard, event: "pd.Series[Any]") -> Block:
    cut = next(cut for cut in catalogue.cuts if cut.name == event["model"])
    if not cut.model:
        return "Its hits are not drawn, since the noise filter is not at hand. Name the model with model=."
    try:
        hits = _hits_of(shard, event)
    except FileError as error:
        return f"Its hits are not drawn, since they cannot be read again: {error}"
    noise_filter = cut.cards["noise_filter"]
    hits = hits.with_hits(kept=passes(_hit_logits(cut.model, noise_filter, hits), noise_filter.threshold.logit))
    signal = hits.keep_hits(hits.hits.kept)
    if pd.isna(event["zenith"]):
        (track,), origin = fit_tracks(signal), "is a plain fit to the signal hits"
    else:
        direction, all_hits = unit_vectors(event["zenith"], event["azimuth"]), np.ones((1, signal.n_hits[0]), bool)
        (track,), origin = fit_positions(space_time(signal), all_hits, direction, TIME_SCALE)[0], "has its direction"
    caption = (
        f"The hits of the candidate {event['name']}. Those that the noise filter keeps are coloured, and a larger dot "
        f"is a larger charge. The track {origin}, and the lines show when its light reaches each string."
    )
    return Plot(event["name"], caption, event_display(hits.hits, track, ringed_hits=np.zeros(0, int)))


def _hit_logits(model: Path, card: Card, event: Events) -> Any:
    from gvdnn.pipeline.stage import Stage  # only the sheets need torch

    return Stage.load(model, card).score(event)[:, 0]


def _hits_of(shard: Shard, event: "pd.Series[Any]") -> Events:
    """Read the event from its file again, as `predict` read it."""
    settings, file = shard.folder.manifest["settings"], shard.input.file
    source = Source(file if "://" in file else Path(file), shard.input.name)
    with naming_file(file):
        if shard.input.is_gone or source.stamp() != shard.input.stamp:
            raise UserError("has been moved or changed since it was scored")
        reader = Reader(None, None, Exclusions.parse(settings["exclude"]))
        reader.format, reader.detector = settings["format"] and Format.parse(settings["format"]), shard.folder.detector
        part, entry = reader.parts_of(source)[shard.part_number], int(event["entry"])
        events = Events.concatenate(list(reader.chunks(part, range(entry, entry + 1), strict=False)))
        is_it = events.n_hits == event["n_hits"]
        if pd.notna(event["cluster"]):
            is_it &= events.rows.cluster == event["cluster"]
        if is_it.sum() != 1:
            raise UserError(f"its entry {entry} is not this event")
    return events.take(is_it)
