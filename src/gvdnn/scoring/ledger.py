"""Which tasks an output folder holds, and for which model and inputs. It is what makes a job resumable."""

import hashlib
import json
import os
import shutil
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn, Self

import pyarrow as pa
import pyarrow.parquet as pq

from gvdnn.core.console import progress, say
from gvdnn.core.errors import UserError
from gvdnn.core.output import MANIFEST, first_difference, read_json, remove_partial_files, write_json
from gvdnn.io.sources import Listing, Source, printable
from gvdnn.scoring.scorer import Task
from gvdnn.scoring.tasks import Receipt, checksum, source_number

FORMAT_VERSION = 2
SUMMARY = "_summary.json"  # written last, and absent while the table changes
RECEIPTS = "_done"
SET_ASIDE = "_set_aside"  # shards that no receipt vouches for, until the job is complete


@dataclass
class Input:
    """An entry of the manifest. Its place there is in the names of its shards, so entries are never removed."""

    source: str  # the file's absolute path or URL, and then `:name` if a tree or group was named
    stamp: list[object]  # that path, the file's size, and its time
    failed: bool = False  # in the last attempt
    n_tasks: int | None = None  # known once an attempt has opened all of its parts

    @classmethod
    def of(cls, source: Source) -> Self:
        return cls(str(source.resolved()), source.stamp())

    @property
    def file(self) -> str:
        return str(self.stamp[0])

    @property
    def name(self) -> str | None:
        """The tree or group."""
        return self.source.removeprefix(self.file).removeprefix(":") or None

    @property
    def is_gone(self) -> bool:
        return "://" not in self.file and not os.path.lexists(self.file)


class Ledger:
    """A task is done once its receipt is in `_done/`, which is written after its shards.

    A folder takes new input, and keeps the rows of finished input that is no longer named. Opening it with another
    model, other settings or a changed input raises an error and changes nothing.
    """

    def __init__(
        self, output: Path, model: str, settings: Mapping[str, object], listing: Listing, takes_new_input: bool
    ) -> None:
        self.output, self._model = output, model
        self._settings: dict[str, Any] = json.loads(json.dumps(settings))
        self._had_shards = any(output.glob("part-*.parquet")) or (output / SET_ASIDE).exists()
        found = {path.stem: _read_receipt(path) for path in sorted(output.glob(f"{RECEIPTS}/part-*.json"))}
        self.receipts = {name: receipt for name, receipt in found.items() if receipt}
        was_complete = bool((read_json(output / SUMMARY) or {}).get("complete"))

        named = [Input.of(source) for source in listing.sources]
        if manifest := read_json(output / MANIFEST):
            self._refuse_other_job(manifest)
            self._inputs = [Input(**entry) for entry in manifest["inputs"]]
            if was_complete and not any("n_tasks" in entry for entry in manifest["inputs"]):  # as in release 0.1.0
                tasks = {*found, *(shard.name.rpartition("-")[0] for shard in output.glob("part-*-*-*-*.parquet"))}
                counts = Counter(map(source_number, tasks))
                self._inputs = [replace(entry, n_tasks=counts[number]) for number, entry in enumerate(self._inputs)]
        else:
            self._inputs = self._inputs_from_receipts(named)
        new = self._match(named)
        if new and was_complete and not takes_new_input:
            self._refuse(f"it is complete, and the new input {new[0].source} would change the rows that it has")
        self._inputs += new
        self.sources = self._numbered(listing.sources)

        self._verify_shards()
        self._refuse_unfinished_absentees(listing.passed_over)
        self._forget(found.keys() - self.receipts.keys())
        output.mkdir(exist_ok=True)
        if new:
            self.reopen()
        self._write_manifest()
        (output / RECEIPTS).mkdir(exist_ok=True)

    @property
    def withdrawn(self) -> list[str]:
        """The files that an earlier attempt could not score, and that are no longer among the input."""
        return [
            entry.source for n, entry in enumerate(self._inputs) if n not in self.sources and n not in self.finished
        ]

    @cached_property
    def finished(self) -> set[int]:
        """The inputs of which the receipts showed, before this attempt, that every task is done."""
        counts = Counter(map(source_number, self.receipts))
        claims = [(source_number(name), receipt.n_tasks) for name, receipt in self.receipts.items()]
        claims += [(number, entry.n_tasks) for number, entry in enumerate(self._inputs)]
        return {number for number, n_tasks in claims if n_tasks == counts[number]}

    @cached_property
    def settled(self) -> set[int]:
        """The finished inputs that need not be opened again, since no other input names their file."""
        files = Counter(entry.file for entry in self._inputs)
        vouched = {source_number(name) for name, receipt in self.receipts.items() if receipt.origin}
        return {number for number in self.finished & vouched if files[self._inputs[number].file] == 1}

    def record(self, task: Task[Any], receipt: Receipt, n_tasks: int | None) -> None:
        receipt = replace(receipt, n_tasks=n_tasks, origin=self._origin(self._inputs[task.source_number]))
        write_json(self.output / RECEIPTS / f"{task.name}.json", asdict(receipt))
        self.receipts[task.name] = receipt

    def reopen(self) -> None:
        """Withdraw the summary, because the table is about to change."""
        (self.output / SUMMARY).unlink(missing_ok=True)

    def close(self, unplanned: Collection[str], failed: Collection[int], n_tasks: Mapping[int, int]) -> list[Path]:
        """Return the shards of the finished tasks, without the `unplanned` ones, and leave no others in the table."""
        self._forget(unplanned)
        shards = {self.output / name for receipt in self.receipts.values() for name in receipt.shards}
        for stray in set(self.output.glob("part-*.parquet")) - shards:
            self.reopen()
            (self.output / SET_ASIDE).mkdir(exist_ok=True)
            stray.replace(self.output / SET_ASIDE / stray.name)
        if not failed or not self._had_shards:
            shutil.rmtree(self.output / SET_ASIDE, ignore_errors=True)
        for number in self.sources:
            entry = self._inputs[number]
            entry.failed, entry.n_tasks = number in failed, n_tasks.get(number, entry.n_tasks)
        self._write_manifest()
        remove_partial_files(self.output)
        remove_partial_files(self.output / RECEIPTS)
        return sorted(shards)

    def abandon_if_empty(self) -> None:
        """Leave the folder to the corrected command, if it holds no finished work."""
        has_first_pass = any(self.output.glob(f"*/{MANIFEST}"))
        if not (self.receipts or self._had_shards or has_first_pass):
            for shard in self.output.glob("part-*.parquet"):
                shard.unlink()
            shutil.rmtree(self.output / RECEIPTS)
            (self.output / MANIFEST).unlink()
            with suppress(OSError):  # only an empty folder goes
                self.output.rmdir()

    def _write_manifest(self) -> None:
        settings = {"format_version": FORMAT_VERSION} | self._settings
        inputs = [asdict(entry) for entry in self._inputs]
        write_json(self.output / MANIFEST, {"model": self._model, "settings": settings, "inputs": inputs})

    def _refuse(self, cause: str) -> NoReturn:
        raise UserError(f"{self.output}: {cause}, so its scores cannot be added to; choose another output=")

    def _refuse_other_job(self, manifest: dict[str, Any]) -> None:
        if manifest.get("model") != self._model:
            self._refuse("it was scored with another model")
        settings = dict(manifest["settings"])
        if (format_version := settings.pop("format_version")) > FORMAT_VERSION:
            self._refuse("it was scored by a newer gvdnn")
        if change := first_difference(settings, self._settings, shared_keys_only=format_version < FORMAT_VERSION):
            self._refuse(f"it was scored with {change}")

    def _match(self, named: list[Input]) -> list[Input]:
        """Bring the earlier inputs up to date with those that are named now, and return the new ones.

        A file that has given no rows may be replaced. One that has moved is known by its size and time.
        """
        started, new = set(map(source_number, self.receipts)), {entry.source: entry for entry in named}
        gone = defaultdict(list)  # by size
        for number, entry in enumerate(self._inputs):
            if current := new.pop(entry.source, None):
                if current.stamp != entry.stamp:
                    if number in started:
                        self._refuse(f"the input {entry.source} has changed")
                    self._inputs[number] = current
            elif number in started and entry.is_gone:
                gone[entry.stamp[1]].append(entry)
        for current in list(new.values()):
            alike = [entry for entry in gone[current.stamp[1]] if entry.is_gone]
            if moved := [entry for entry in alike if entry.stamp[1:] == current.stamp[1:]]:
                old_file = moved[0].file
                for entry in (entry for entry in moved if entry.file == old_file):  # one for each of its trees
                    entry.source, entry.stamp = current.file + entry.source.removeprefix(old_file), current.stamp
                    new.pop(entry.source, None)
            elif twins := [entry for entry in alike if Path(entry.file).name == Path(current.file).name]:
                raise UserError(
                    f"{current.file}: has the name and size of {twins[0].file}, which is gone and was scored into "
                    f"{self.output}; if it is a copy, leave it out of input=, and otherwise rename it"
                )
        return list(new.values())

    def _numbered(self, named: Sequence[Source]) -> dict[int, Source]:
        """Return the sources in the manifest's order, with the earlier ones that share a file, and so perhaps parts."""
        by_name = {str(source.resolved()): source for source in named}
        by_file = {printable(source.resolved().location): source for source in named}
        started, sources = set(map(source_number, self.receipts)), {}
        for number, entry in enumerate(self._inputs):
            if entry.source in by_name:
                sources[number] = by_name[entry.source]
            elif number in started and (source := by_file.get(entry.file)):
                if source.stamp() != entry.stamp:
                    self._refuse(f"the input {entry.source} has changed")
                sources[number] = source._replace(name=entry.name)
        return sources

    def _refuse_unfinished_absentees(self, passed_over: Sequence[str]) -> None:
        """An unfinished input may go only if it has given no rows, and has failed or is now passed over."""
        started = set(map(source_number, self.receipts))
        without_events = {printable(Path(name).resolve()) for name in passed_over}
        for number, entry in enumerate(self._inputs):
            if number in self.finished or number in self.sources:
                continue
            if number in started or not (entry.failed or entry.file in without_events):
                if entry.is_gone:
                    self._refuse(f"the input {entry.source} is gone, and its rows are not all there")
                raise UserError(f"{self.output}: the rows of {entry.source} are not all there; add it to input=")

    def _inputs_from_receipts(self, named: list[Input]) -> list[Input]:
        """Where a crash took the manifest, each receipt has to show for itself what it was made from."""
        self.receipts = {name: receipt for name, receipt in self.receipts.items() if receipt.origin}
        origins = {source_number(name): receipt.origin for name, receipt in self.receipts.items()}
        by_origin = {self._origin(entry): entry for entry in named}
        started = set(origins.values())
        unstarted = (origin for origin in by_origin if origin not in started)
        order = [origins.get(number) or next(unstarted, "") for number in range(max(origins, default=-1) + 1)]
        if not by_origin.keys() >= {*order, *(receipt.origin for receipt in self.receipts.values())}:
            self._refuse("it was scored with another model, settings or input")
        return [by_origin[origin] for origin in order]

    def _origin(self, entry: Input) -> str:
        facts = json.dumps([self._model, self._settings, entry.source, entry.stamp], sort_keys=True)
        return hashlib.sha256(facts.encode()).hexdigest()

    def _verify_shards(self) -> None:
        with progress("checking earlier scores", len(self.receipts), "tasks", leave=False, delay=2) as bar:
            for name, receipt in list(self.receipts.items()):
                if damaged := [shard for shard in receipt.shards if not _is_whole(self.output / shard, receipt)]:
                    say(f"The shard {self.output / damaged[0]} is missing or damaged, and is scored again.")
                    del self.receipts[name]
                bar.update()

    def _forget(self, names: Collection[str]) -> None:
        for name in names:
            self.reopen()
            (self.output / RECEIPTS / f"{name}.json").unlink()
            self.receipts.pop(name, None)


def _read_receipt(path: Path) -> Receipt | None:
    if not (fields := read_json(path)):
        return None
    if "notes" not in fields:  # release 0.1.0 kept them beside the other fields
        return Receipt(fields.pop("n_events"), fields.pop("shards"), notes=fields)
    return Receipt(**fields)


def _is_whole(shard: Path, receipt: Receipt) -> bool:
    if not shard.exists() or shard.stat().st_size != receipt.shards[shard.name]:
        return False
    if receipt.checksums:
        return checksum(shard) == receipt.checksums[shard.name]
    content = shard.read_bytes()  # release 0.1.0 kept no checksums, so it must suffice that the shard decodes
    try:
        pq.read_table(pa.BufferReader(content))
    except (pa.ArrowException, OSError):
        return False
    return True
