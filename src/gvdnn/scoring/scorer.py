"""What an experiment supplies to the scoring loop, and what it gets back."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Protocol, Self, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from gvdnn.io.sources import Source

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Notes = dict[str, Any]  # what a task finds beside its rows, in JSON's types; its receipt keeps them


class Spanned(Protocol):
    """Entries that are numbered from 0, such as a tree. It is pickled, so it holds no open file."""

    @property
    def name(self) -> str: ...

    @property
    def identity(self) -> str:
        """The same for every way of naming these entries."""

    def spans(self, size: int) -> list[range]: ...


PartType = TypeVar("PartType", bound=Spanned)
SummaryType = TypeVar("SummaryType", bound="DataclassInstance")


@dataclass(frozen=True)
class Task(Generic[PartType]):
    source_number: int
    part_number: int
    span_number: int
    part: PartType
    span: range  # one of `part.spans`

    @property
    def name(self) -> str:
        """The start of its shards' names, which sort in the input's order."""
        return f"part-{self.source_number:06d}-{self.part_number:06d}-{self.span_number:05d}"


class Failure(NamedTuple):
    source: str
    message: str  # it starts with the name of the file at fault


@dataclass(frozen=True)
class Scored:
    """All that an output folder holds, from this attempt and earlier ones."""

    output: Path
    shards: list[Path]  # in the input's order; there is at least one
    schema: pa.Schema
    notes: list[Notes]  # of each finished task, in the same order
    parts: list[Any]  # those that this attempt has opened
    failures: list[Failure]
    passed_over: list[str]  # files under the input that hold no events, and failed ones that have since been removed

    def tables(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """Read the shards one by one. A column that an earlier release did not write is null."""
        for shard in self.shards:
            yield pq.read_table(shard, columns=columns and list(columns), schema=self.schema, partitioning=None)


class TableMaker(ABC, Generic[PartType]):
    """How input becomes rows. It is pickled with every task, so it should be small and its paths absolute."""

    @property
    @abstractmethod
    def identity(self) -> str:
        """A hash of the model. A folder that was scored with another is refused."""

    @property
    @abstractmethod
    def settings(self) -> Mapping[str, object]:
        """All else that decides the rows, in JSON's types. A folder that was scored with others is refused."""

    @property
    def takes_new_input(self) -> bool:
        """Whether a complete folder may be added to. It may not if an event's row depends on the other files."""
        return True

    @property
    def tasks_at_once(self) -> int:
        """The number of tasks that one process runs in threads, so that one reads while another computes."""
        return 1

    @abstractmethod
    def parts(self, source: Source) -> Sequence[PartType]:
        """Return the parts of one input, always in the same order. A `FileError` fails this input alone."""

    @abstractmethod
    def tables(self, task: Task[PartType], notes: Notes) -> Iterator[pa.Table]:
        """Yield the rows of the task's span, and fill in `notes`.

        A `FileError` fails this task alone, which then leaves no rows. Any other error stops the job.
        """

    @abstractmethod
    def schema(self) -> pa.Schema:
        """Return the columns of the tables."""

    def n_events(self, table: pa.Table) -> int:
        """Return the number of input events that one of the tables stands for."""
        return len(table)

    def begin(self, output: Path) -> Self:
        """Return the object that runs the tasks. This is called once `output` has been found to fit the job."""
        return self

    def alarms(self, notes: Notes) -> Mapping[Hashable, str]:
        """Return what to say as soon as a task has ended. Each key's text is said once in a job."""
        return {}

    def n_local_workers(self, n_cores: int) -> int:
        return n_cores

    def on_worker(self, number: int) -> Self:
        """Return the object for one of a machine's numbered workers, which may share out its GPUs."""
        return self


class Scorer(TableMaker[PartType], Generic[PartType, SummaryType]):
    """A model with its settings: how input becomes predictions, and what to say about them."""

    nullable_flags: ClassVar[tuple[str, ...]] = ()  # boolean columns with nulls, which are 1, 0 or -1 in ROOT

    @abstractmethod
    def summarise(self, scored: Scored) -> SummaryType:
        """Return a dataclass whose fields go into `_summary.json`. It may write files of its own beside it."""

    @abstractmethod
    def show(self, summary: SummaryType) -> None:
        """Print the summary."""

    def faults(self, scored: Scored) -> list[str]:
        """Return the mistakes that show only once all input has been read. They make the job incomplete."""
        return []
