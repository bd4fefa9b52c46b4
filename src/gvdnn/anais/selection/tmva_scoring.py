"""A TMVA forest in the scoring loop."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256

import numpy as np
import pyarrow as pa

from gvdnn.anais.forests.tmva import TmvaForest
from gvdnn.anais.inputs.columns import IdentityMap, columns_of, evaluate
from gvdnn.anais.inputs.exclusions import Exclusions
from gvdnn.anais.inputs.formula import Formula, Names
from gvdnn.anais.inputs.kept import Kept
from gvdnn.anais.inputs.reading import ROWS
from gvdnn.anais.selection.predictions import TMVA_COLUMNS, Summary, as_table, schema_of, total_of
from gvdnn.anais.status import Status, count_statuses
from gvdnn.core.errors import naming_file
from gvdnn.events.table import Columns
from gvdnn.io.sources import Source
from gvdnn.io.table_part import TablePart
from gvdnn.scoring.scorer import Notes, Scored, Scorer, Task


@dataclass(frozen=True)
class Variables:
    """Where a forest's variables are in the user's files."""

    tmva: TmvaForest
    names: Mapping[str, str]  # the user's own, by expression or label

    @property
    def wanted(self) -> list[str]:
        return [column for name in self.tmva.labels for formula in self._choices(name) for column in formula.columns]

    def formulas(self, columns: Names) -> dict[str, Formula]:
        """Return for each variable the first of its spellings that the file has, or else its expression."""
        choices = {name: self._choices(name) for name in self.tmva.labels}
        return {name: next((one for one in own if one.fits(columns)), own[0]) for name, own in choices.items()}

    def _choices(self, expression: str) -> list[Formula]:
        label = self.tmva.labels[expression]
        if given := self.names.get(expression) or self.names.get(label):
            return [Formula(given)]
        return [Formula(expression), Formula.column(expression), Formula.column(label)]


class VariablesPart(TablePart[Columns]):
    def __init__(self, source: Source, variables: Variables, kept: Kept) -> None:
        super().__init__(source, variables.wanted)
        self.variables, self.kept = variables, kept

    def read(self, span: range) -> Iterator[Columns]:
        """Yield the events with their scores. TMVA gives -999 for a NaN input; here the score is null."""
        with self.open() as table:
            formulas, identity = self.variables.formulas(table), IdentityMap.of(table, self.variables.names)
            columns = [*columns_of(formulas), *identity.columns, *self.kept.types]
            for chunk in table.chunks(columns, span, ROWS, self.kept.labels):
                score = self.variables.tmva.score(evaluate(formulas, chunk))
                status = np.where(np.isnan(score), Status.NOT_FINITE, Status.OK)
                yield Columns(identity.events(chunk) | self.kept.events(chunk) | {"score": score, "status": status})


@dataclass(frozen=True)
class TmvaScorer(Scorer[VariablesPart, Summary]):
    variables: Variables
    kept: Kept
    exclusions: Exclusions

    @property
    def identity(self) -> str:
        tmva = self.variables.tmva
        return sha256(f"{tmva.forest.model_dump_json()}{tmva.labels}{tmva.ranges}".encode()).hexdigest()

    @property
    def settings(self) -> Mapping[str, object]:
        return {"names": self.variables.names, "keep": list(self.kept.types), "exclude": self.exclusions.model_dump()}

    def parts(self, source: Source) -> Sequence[VariablesPart]:
        with naming_file(source):
            return [VariablesPart(source, self.variables, self.kept)]

    def schema(self) -> pa.Schema:
        return schema_of(TMVA_COLUMNS, self.kept)

    def tables(self, task: Task[VariablesPart], notes: Notes) -> Iterator[pa.Table]:
        schema, statuses = self.schema(), []
        matched: set[str] = set()
        with naming_file(task.part.name):
            for events in task.part.read(task.span):
                events = self.exclusions.apply(events, matched)
                events.score[events.status != Status.OK] = np.nan
                statuses.append(count_statuses(events.status))
                yield as_table(events, task.part.name, schema)
        notes.update(statuses=total_of(statuses), matched=sorted(matched))

    def faults(self, scored: Scored) -> list[str]:
        return self.exclusions.unmatched({name for notes in scored.notes for name in notes["matched"]})

    def summarise(self, scored: Scored) -> Summary:
        return Summary(total_of(notes["statuses"] for notes in scored.notes), dict(scored.failures))

    def show(self, summary: Summary) -> None:
        summary.show()
