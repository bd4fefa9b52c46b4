"""Which tasks an output folder holds, and for which model and inputs. It is what makes a job resumable."""

import hashlib
import json
import os
import shutil
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import pyarrow as pa
import pyarrow.parquet as pq

from gvdnn.core.console import progress, say
from gvdnn.core.errors import UserError
from gvdnn.core.output import MANIFEST, first_difference, read_json, remove_partial_files, write_json
from gvdnn.io.sources import Source
from gvdnn.scoring.scorer import Task
from gvdnn.scoring.tasks import Receipt, checksum, source_number

FORMAT_VERSION = 2
SUMMARY = "_summary.json"  # written last, and absent while the table changes
RECEIPTS = "_done"
SET_ASIDE = "_set_aside"  # shards that no receipt vouches for, until the job is complete


@dataclass
class Input:
    """An entry of the manifest. Its place there is in the names of its shards, so entries are never removed."""

    source: str
    stamp: list[object]
    failed: bool = False  # in the last attempt


class Ledger:
    """A task is done once its receipt is in `_done/`, which is written after its shards.

    Opening a folder that was scored with another model, settings or input raises an error and changes nothing.
    """

    def __init__(self, output: Path, model: str, settings: Mapping[str, object], sources: Sequence[Source]) -> None:
        self.output, self._model = output, model
        self._settings: dict[str, Any] = json.loads(json.dumps(settings))
        self._had_shards = any(output.glob("part-*.parquet")) or (output / SET_ASIDE).exists()
        found = {path.stem: _read_receipt(path) for path in sorted(output.glob(f"{RECEIPTS}/part-*.json"))}
        self.receipts = {name: receipt for name, receipt in found.items() if receipt}

        self._inputs = inputs = [Input(str(source.resolved()), source.stamp()) for source in sources]
        if manifest := read_json(output / MANIFEST):
            self._refuse_other_job(manifest)
            self._inputs = self._merged([Input(**entry) for entry in manifest["inputs"]], inputs)
        else:
            self._keep_receipts_of_this_job()
        numbers = {entry.source: number for number, entry in enumerate(self._inputs)}
        self.sources = {numbers[entry.source]: source for entry, source in zip(inputs, sources, strict=True)}

        self._verify_shards()
        self._forget(found.keys() - self.receipts.keys())
        output.mkdir(exist_ok=True)
        self._write_manifest()
        (output / RECEIPTS).mkdir(exist_ok=True)

    @property
    def withdrawn(self) -> list[str]:
        """The files that an earlier attempt could not score, and that are no longer among the input."""
        return [entry.source for number, entry in enumerate(self._inputs) if number not in self.sources]

    @cached_property
    def finished(self) -> set[int]:
        """The inputs of which the receipts alone show that every task is done."""
        counts = Counter(map(source_number, self.receipts))
        claims = ((source_number(name), receipt.n_tasks) for name, receipt in self.receipts.items())
        return {number for number, n_tasks in claims if n_tasks == counts[number]}

    def record(self, task: Task[Any], receipt: Receipt, n_tasks: int | None) -> None:
        receipt = replace(receipt, n_tasks=n_tasks, origin=self._origin(task.source_number))
        write_json(self.output / RECEIPTS / f"{task.name}.json", asdict(receipt))
        self.receipts[task.name] = receipt

    def reopen(self) -> None:
        """Withdraw the summary, because the table is about to change."""
        (self.output / SUMMARY).unlink(missing_ok=True)

    def close(self, unplanned: Collection[str], failed: Collection[int]) -> list[Path]:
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
            self._inputs[number].failed = number in failed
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

    def _merged(self, earlier: list[Input], now: list[Input]) -> list[Input]:
        """Return the earlier inputs in their places, followed by the new ones.

        A file that has given no rows may be replaced. If it has failed, or is now passed over, it may also go.
        """
        started, new = set(map(source_number, self.receipts)), {entry.source: entry for entry in now}
        for number, entry in enumerate(earlier):
            if current := new.pop(entry.source, None):
                if current.stamp != entry.stamp and number in started:
                    self._refuse(f"the input {entry.source} has changed")
                entry.stamp = current.stamp
            elif number in started or not (entry.failed or os.path.isfile(str(entry.stamp[0]))):  # noqa: PTH113
                self._refuse(f"the input {entry.source} is gone")
        if new and (read_json(self.output / SUMMARY) or {}).get("complete"):
            self._refuse(f"it is complete, and the input {next(iter(new))} is new")
        return [*earlier, *new.values()]

    def _keep_receipts_of_this_job(self) -> None:
        """Where a crash took the manifest, each receipt has to show for itself what it was made from."""
        self.receipts = {name: receipt for name, receipt in self.receipts.items() if receipt.origin}
        for name, receipt in self.receipts.items():
            if (number := source_number(name)) >= len(self._inputs) or receipt.origin != self._origin(number):
                self._refuse("it was scored with another model, settings or input")

    def _origin(self, number: int) -> str:
        entry = self._inputs[number]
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
