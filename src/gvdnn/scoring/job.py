"""A scoring run: every input event through the cascade and into the output, once, however often it is killed."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import PositiveInt, model_validator

from gvdnn.core.console import progress, say
from gvdnn.core.errors import UserError, collecting_failures, naming_file, raise_for
from gvdnn.events.prepare import prepare
from gvdnn.events.table import Events
from gvdnn.io.reading import SUFFIXES, Reading
from gvdnn.io.shards import write_shards
from gvdnn.io.sources import Source, expand
from gvdnn.pipeline.cascade import Pipeline
from gvdnn.pipeline.stage import find_model
from gvdnn.scoring.exports import ROOT_FILE, write_root
from gvdnn.scoring.ledger import Ledger, task_name
from gvdnn.scoring.summary import Account, summarise
from gvdnn.scoring.tasks import Job, Receipt, Task, score_task


class Scoring(Reading):
    model: Path
    input: str | list[str]
    cascade: bool
    hits: bool
    root: bool
    task_size: PositiveInt
    device: str
    dask: str | None
    workers: PositiveInt | None
    anais: Any  # for ANAIS models alone

    @model_validator(mode="after")
    def _workers_are_local(self) -> Self:
        if self.workers and self.dask != "local":
            raise ValueError("workers= goes with dask=local")
        return self


def score_files(config: dict[str, Any], output: Path) -> None:
    scoring = Scoring.parse(config)
    reader = scoring.reader()
    sources = [s for s in expand(scoring.input, SUFFIXES) if not s.path.resolve().is_relative_to(output.resolve())]
    pipeline = Pipeline.load(scoring.model, "cpu")
    with naming_file(scoring.model):
        pipeline.refuse_other(reader.known_detector())
    model = find_model(scoring.model).absolute()
    job = Job(model, pipeline.identity, scoring.device, reader, scoring.cascade, scoring.hits, output.absolute())
    # The output folder has seen to it that the config is the same. This adds the contents of the files it names.
    ledger = Ledger(output, pipeline.identity, reader.description, sources)

    account = Account(exclude=scoring.exclude)
    try:
        _score(job, scoring, sources, ledger, account)
    except UserError:
        ledger.abandon_if_empty()
        raise
    ledger.sweep(set(account.shards))
    if account.failures and not account.shards:
        ledger.abandon_if_empty()
        raise_for(account.failures)
    shards = [output / name for name in sorted(account.shards)]
    if not shards:  # no events at all: the table still has its columns
        shards = write_shards([pipeline.predict(prepare(Events.none()), cascade=job.cascade, hits=job.hits)], output)
    summarise(shards, account, pipeline, output)
    (output / ROOT_FILE).unlink(missing_ok=True)  # it may be that of an earlier, unfinished attempt
    if scoring.root:
        write_root(shards, output / ROOT_FILE)
    raise_for(account.failures)


def _score(job: Job, scoring: Scoring, sources: Sequence[Source], ledger: Ledger, account: Account) -> None:
    with progress("scoring") as bar:

        def missing() -> Iterator[Task]:
            for number, source in enumerate(sources):
                bar.set_postfix_str(f"file {number + 1} of {len(sources)}", refresh=False)
                for task in _tasks(job, number, source, scoring.task_size, account):
                    if receipt := ledger.receipt(task):
                        account.add(task, receipt)
                        account.n_reused += receipt.n_events
                    else:
                        yield task

        results: Iterator[tuple[Task, Receipt]]
        if scoring.dask:
            from gvdnn.scoring.workers import score_on_cluster

            results = score_on_cluster(job, missing(), scoring.dask, scoring.workers)
        else:
            results = ((task, score_task(job, task, bar.update)) for task in missing())
        for task, receipt in results:
            if not receipt.failures:
                ledger.record(task, receipt)
            account.add(task, receipt)
            if scoring.dask:
                bar.update(receipt.n_events)
    if account.n_reused:
        say(f"{account.n_reused:,} events had been scored before, and are kept.")


def _tasks(job: Job, number: int, source: Source, size: int, account: Account) -> list[Task]:
    tasks = []
    with collecting_failures(account.failures):
        for place, part in enumerate(job.reader.parts_of(source)):
            if part.name in account.parts:  # as in [mc.h5, mc.h5:muatm]
                continue
            account.parts.add(part.name)
            with collecting_failures(account.failures), naming_file(part.name):
                tasks += [Task(task_name(number, place, n), part, span) for n, span in enumerate(part.spans(size))]
    return tasks
