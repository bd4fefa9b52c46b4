"""Which tasks an output folder holds, and for which model and inputs. It is what makes a run resumable."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from gvdnn.core.console import say
from gvdnn.core.errors import UserError
from gvdnn.core.output import MANIFEST, first_difference, write_json
from gvdnn.events.health import Finding
from gvdnn.io.sources import Source, stamp
from gvdnn.scoring.tasks import Receipt, Task

FORMAT_VERSION = 1
SUMMARY = "_summary.json"  # written last, so it is never there while work is going on


def task_name(source: int, part: int, span: int) -> str:
    return f"part-{source:06d}-{part:06d}-{span:05d}"


class Ledger:
    """A task is done once its receipt is in `_done/`, which is written after its shards."""

    def __init__(self, output: Path, model: str, settings: dict[str, Any], sources: Sequence[Source]) -> None:
        self.output, self._receipts = output, output / "_done"
        inputs = [{"source": str(Source(s.path.resolve(), s.name)), "stamp": stamp(s.path)} for s in sources]
        manifest = {"model": model, "settings": {"format_version": FORMAT_VERSION} | settings, "inputs": inputs}
        manifest = json.loads(json.dumps(manifest))
        if (output / MANIFEST).exists():
            self._refuse_changes(json.loads((output / MANIFEST).read_bytes()), manifest)
        write_json(output / MANIFEST, manifest)
        (output / SUMMARY).unlink(missing_ok=True)
        self._receipts.mkdir(exist_ok=True)

    def _refuse_changes(self, earlier: dict[str, Any], now: dict[str, Any]) -> None:
        def refuse(cause: str) -> None:
            raise UserError(f"{self.output}: {cause}, so its scores cannot be added to; choose another output=")

        if earlier["model"] != now["model"]:
            refuse("it was scored with another model")
        if change := first_difference(earlier["settings"], now["settings"]):
            refuse(f"it was scored with {change}")
        before, after = ([entry["source"] for entry in manifest["inputs"]] for manifest in (earlier, now))
        if before != after:
            odd = sorted(set(before) ^ set(after))
            refuse(
                f"the input {odd[0]} is {'new' if odd[0] in after else 'gone'}" if odd else "the inputs are reordered"
            )
        # A file that gave no rows yet, such as a corrupt one, may be replaced.
        started = {path.name.split("-")[1] for path in self._receipts.glob("part-*")}
        for number, (old, new) in enumerate(zip(earlier["inputs"], now["inputs"], strict=True)):
            if old != new and task_name(number, 0, 0).split("-")[1] in started:
                refuse(f"the input {new['source']} has changed")

    def receipt(self, task: Task) -> Receipt | None:
        """Of a task that is done, and whose shards are still whole."""
        if not (path := self._receipts / f"{task.name}.json").exists():
            return None
        fields = json.loads(path.read_bytes())
        receipt = Receipt(**fields | {"findings": [Finding(*finding) for finding in fields["findings"]]})
        for name, size in receipt.shards.items():
            if not (shard := self.output / name).exists() or shard.stat().st_size != size:
                say(f"The shard {shard} is missing or damaged, and is scored again.")
                path.unlink()
                return None
        return receipt

    def record(self, task: Task, receipt: Receipt) -> None:
        write_json(self._receipts / f"{task.name}.json", asdict(receipt))

    def sweep(self, shards: set[str]) -> None:
        """Remove what killed and failed tasks left: half-written files, and any shard but `shards`."""
        for path in (*self.output.glob("part-*.parquet"), *self.output.glob(".part-*")):
            if path.name not in shards:
                path.unlink(missing_ok=True)

    def abandon_if_empty(self) -> None:
        """A run that failed before it scored anything leaves the folder to the corrected command."""
        if not any(self.output.glob("part-*.parquet")):
            shutil.rmtree(self._receipts)
            (self.output / MANIFEST).unlink()
