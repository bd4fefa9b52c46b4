"""The folders of predictions that a catalogue is made from."""

import glob
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import pyarrow as pa
import pyarrow.parquet as pq

from gvdnn.core.errors import UserError, naming_file
from gvdnn.core.output import MANIFEST, read_json
from gvdnn.events.detector import Detector
from gvdnn.pipeline.card import Card
from gvdnn.pipeline.folder import read_cards
from gvdnn.scoring.kept import MODEL, kept_detector
from gvdnn.scoring.ledger import FORMAT_VERSION, SUMMARY, Input


@dataclass(frozen=True)
class Folder:
    path: Path
    summary: dict[str, Any]
    manifest: dict[str, Any]
    detector: Detector
    cards: dict[str, Card]  # a folder of release 0.1.0 has none

    @classmethod
    def open(cls, path: Path, allow_incomplete: bool) -> Self:
        with naming_file(path):
            manifest, summary = read_json(path / MANIFEST), read_json(path / SUMMARY)
            if not (manifest and "inputs" in manifest):
                raise UserError(f"is not a folder of gvdnn predict, since it has no {MANIFEST} that lists its input")
            if not summary:
                raise UserError(f"has no {SUMMARY}: gvdnn predict is still writing there, or must be run again")
            if "cut_flow" not in summary:
                raise UserError("holds no predictions of a neutrino telescope")
            if manifest["settings"]["format_version"] > FORMAT_VERSION:
                raise UserError("was scored by a newer gvdnn")
            if not (summary["complete"] or allow_incomplete):
                failure = summary["failures"][0]
                raise UserError(f"is incomplete ({failure}); run gvdnn predict again, or set allow_incomplete=true")
            if "nu_selection" not in summary["model"]:
                raise UserError("was scored by a model without a nu_selection stage, which names no candidates")
            detector = kept_detector(path) or Detector.parse(manifest["settings"]["detector"])
            cards = read_cards(path / MODEL) if (path / MODEL).is_dir() else {}
            return cls(path, summary, manifest, with_shipped_site(detector), cards)

    @property
    def weights(self) -> dict[str, str]:
        """The hash of each stage's weights."""
        return dict(self.summary["model"])

    @property
    def is_simulated(self) -> bool:
        return bool(self.summary["input_is_simulated"])

    @property
    def n_rows(self) -> int:
        return int(self.summary["cut_flow"]["read"])

    def shards(self) -> list["Shard"]:
        """Return the shards that have rows, once it is certain that none is missing."""
        sizes = {}
        for path in sorted(self.path.glob("part-*.parquet")):
            with naming_file(path):
                sizes[path] = pq.read_metadata(path).num_rows
        if (n_rows := sum(sizes.values())) != self.n_rows:
            raise UserError(
                f"{self.path}: has {n_rows:,} rows, but its summary counts {self.n_rows:,}; run gvdnn predict again"
            )
        shards = []
        for path in filter(sizes.get, sizes):
            source, part = map(int, path.name.split("-")[1:3])
            shards.append(Shard(self, path, Input(**self.manifest["inputs"][source]), part))
        return shards


class Shard(NamedTuple):
    folder: Folder
    path: Path
    input: Input  # that its rows are from
    part_number: int

    def read(self, columns: Sequence[str] | None = None) -> pa.Table:
        """Return the named columns, or else all but the lists of hits."""
        with naming_file(self.path), pq.ParquetFile(self.path, page_checksum_verification=True) as file:
            return file.read(columns or [field.name for field in file.schema_arrow if not pa.types.is_list(field.type)])


def find_folders(patterns: str | Sequence[str]) -> list[Path]:
    """Return each folder once, however it is spelled."""
    found: dict[Path, Path] = {}
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        given = Path(pattern).expanduser()
        matches = [given] if given.exists() else map(Path, sorted(glob.glob(str(given))))  # noqa: PTH207
        if not (folders := [path for path in matches if path.is_dir()]):
            raise UserError(f"{pattern}: no such folder of predictions")
        found = {path.resolve(): path for path in folders} | found
    return sorted(found.values())


def with_shipped_site(detector: Detector) -> Detector:
    """Give a detector whose file has no site that of the shipped detector with its name, if there is one."""
    with suppress(UserError):
        return detector if detector.site else detector.model_copy(update={"site": Detector.named(detector.name).site})
    return detector
