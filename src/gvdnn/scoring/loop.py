"""A scoring job: every input event through a scorer and into the output, once, however often it is killed."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from gvdnn.core.console import progress, say
from gvdnn.core.errors import FileError, MachineError, UserError, collecting_failures, naming_file, raise_for
from gvdnn.core.output import write_json
from gvdnn.io.part import SeenParts
from gvdnn.io.shards import write_shards
from gvdnn.io.sources import Listing, printable
from gvdnn.scoring.ledger import SUMMARY, Ledger
from gvdnn.scoring.root_file import RootFileState, update_root_file
from gvdnn.scoring.scorer import Failure, Notes, Scored, Scorer, Spanned, TableMaker, Task
from gvdnn.scoring.settings import LoopSettings
from gvdnn.scoring.tasks import run_here, source_number

Maker = TypeVar("Maker", bound=TableMaker[Any])


@dataclass(frozen=True)
class Completeness:
    """The keys of `_summary.json` that hold for every model."""

    complete: bool
    failures: list[str]
    passed_over: list[str]  # files under the input that hold no events, and failed ones that have since been removed
    root_file: RootFileState  # outdated if it is that of an earlier attempt


def score(scorer: Scorer[Any, Any], listing: Listing, settings: LoopSettings, output: Path) -> None:
    """Score what `output` still lacks. A bad file does not hold up the others, and raises an error at the end."""
    listing.announce()
    scorer, scored = run_tasks(scorer, listing, settings, output)
    failures = [failure.message for failure in scored.failures] or scorer.faults(scored)
    root_file = update_root_file(scored, scorer.nullable_flags, is_wanted=settings.root)
    summary = scorer.summarise(scored)
    completeness = Completeness(not failures, failures, scored.passed_over, root_file)
    write_json(output / SUMMARY, asdict(completeness) | asdict(summary))
    scorer.show(summary)
    say(f"The predictions are in {output}{', and lack the input named below.' if scored.failures else ''}")
    raise_for(failures)


def run_tasks(
    maker: Maker, listing: Listing, settings: LoopSettings, output: Path, description: str = "scoring"
) -> tuple[Maker, Scored]:
    """Run the tasks that `output` still lacks. Return what `maker.begin` gave, and what the folder then holds.

    A scorer that needs a first pass over all events calls this in its `begin`, on a subfolder.
    """
    own_files = f"{printable(output.resolve())}{os.sep}"
    sources = [source for source in listing.sources if not str(source.resolved()).startswith(own_files)]
    decisive = {**maker.settings, "task_size": settings.task_size}
    ledger = Ledger(output, maker.identity, decisive, replace(listing, sources=sources), maker.takes_new_input)
    try:
        maker = maker.begin(output)
        attempt = Attempt(maker, settings, ledger)
        attempt.run(description)
        shards = ledger.close(attempt.unplanned, attempt.failed, attempt.n_tasks)
        failures = [*(Failure(text.partition(": ")[0], text) for text in listing.failures), *attempt.failures]
        if not shards:
            raise_for([failure.message for failure in failures])
    except UserError as error:
        if not isinstance(error, MachineError):
            ledger.abandon_if_empty()
        raise
    schema = maker.schema()
    shards = shards or write_shards([schema.empty_table()], output)  # without events, the table still has its columns
    notes = [ledger.receipts[name].notes for name in sorted(ledger.receipts)]
    passed_over = list(dict.fromkeys([*listing.passed_over, *ledger.withdrawn]))
    return maker, Scored(output, shards, schema, notes, attempt.parts, failures, passed_over)


class Attempt:
    """One pass over the input, which runs the tasks that have no receipt yet."""

    def __init__(self, maker: TableMaker[Any], settings: LoopSettings, ledger: Ledger) -> None:
        self.maker, self.settings, self.ledger = maker, settings, ledger
        self.failed: dict[int, list[str]] = defaultdict(list)  # the messages, by the input's number
        self.parts: list[Spanned] = []
        self._seen = SeenParts()
        self.n_tasks: dict[int, int] = {}  # of each input whose parts could all be opened
        self._planned: set[str] = set()  # the names of the tasks
        self._unopened: set[Path | str] = set()  # the files of the other inputs
        self._alarms: set[Hashable] = set()

    @property
    def failures(self) -> list[Failure]:
        sources = self.ledger.sources
        return [Failure(str(sources[n]), text) for n in sorted(self.failed) for text in dict.fromkeys(self.failed[n])]

    @property
    def unplanned(self) -> list[str]:
        """The finished tasks that their input does not call for, as where release 0.1.0 scored one tree twice."""
        opened = (name for name in self.ledger.receipts if source_number(name) in self.n_tasks)
        return [name for name in opened if name not in self._planned]

    def run(self, description: str) -> None:
        for receipt in self.ledger.receipts.values():
            self._say_alarms(receipt.notes)
        if n_kept := sum(receipt.n_events for receipt in self.ledger.receipts.values()):
            say(f"{n_kept:,} events had been scored before, and are kept.")
        output, dask = self.ledger.output.absolute(), self.settings.dask
        numbers = [number for number in self.ledger.sources if number not in self.ledger.settled]

        with progress(description) as bar:

            def missing() -> Iterator[Task[Any]]:
                for place, number in enumerate(numbers, 1):
                    bar.set_postfix_str(f"file {place} of {len(numbers)}", refresh=False)
                    for task in self._plan(number):
                        if task.name not in self.ledger.receipts:
                            self.ledger.reopen()
                            yield task

            if dask:
                from gvdnn.scoring.workers import run_on_cluster

                results = run_on_cluster(self.maker, missing(), output, dask, self.settings.workers)
            else:
                results = run_here(self.maker, missing(), output, bar.update)
            with closing(results):
                for task, result in results:
                    if isinstance(result, FileError):
                        self.failed[task.source_number].append(str(result))
                        continue
                    self.ledger.record(task, result, self.n_tasks.get(task.source_number))
                    self._say_alarms(result.notes)
                    if dask:
                        bar.update(result.n_events)

    def _plan(self, number: int) -> list[Task[Any]]:
        """Return the tasks of one input, without the parts that an earlier one has named, as in [a.h5:x, a.h5]."""
        source, tasks = self.ledger.sources[number], []
        failures: list[str] = []
        with collecting_failures(failures):
            if source.resolved().location in self._unopened:  # it is not known which of its parts belong to that input
                raise FileError(f"{source}: waits for the other input that names this file")
            for part_number, part in enumerate(self.maker.parts(source)):
                if self._seen.is_new(part.identity, part.name):
                    self.parts.append(part)
                    with collecting_failures(failures), naming_file(part.name):
                        spans = part.spans(self.settings.task_size)
                        tasks += [Task(number, part_number, n, part, span) for n, span in enumerate(spans)]
        if not failures:
            self.n_tasks[number] = len(tasks)
        else:
            self._unopened.add(source.resolved().location)
            if number not in self.ledger.finished:
                self.failed[number] += failures
        self._planned.update(task.name for task in tasks)
        return tasks

    def _say_alarms(self, notes: Notes) -> None:
        for key, text in self.maker.alarms(notes).items():
            if key not in self._alarms:
                self._alarms.add(key)
                say(text)
