"""The predictions as a ROOT tree."""

from collections.abc import Collection
from typing import Literal

import awkward as ak
import pyarrow as pa
import pyarrow.compute as pc
import uproot

from gvdnn.core.console import progress, say
from gvdnn.core.output import atomic
from gvdnn.scoring.scorer import Scored

ROOT_FILE = "_predictions.root"
FILLERS = {  # ROOT has no null
    pa.types.is_signed_integer: -1,
    pa.types.is_floating: float("nan"),
    pa.types.is_boolean: False,
    pa.types.is_string: "",
    pa.types.is_list: [],
}

RootFileState = Literal["current", "outdated"] | None


def update_root_file(scored: Scored, nullable_flags: Collection[str], is_wanted: bool) -> RootFileState:
    """Write the ROOT file if it is wanted or already there, so that it never falls behind the table unnoticed.

    An incomplete job replaces none, since the earlier file may hold rows that the table has lost.
    """
    path = scored.output / ROOT_FILE
    if path.exists() and scored.failures:
        say(f"{path} is that of an earlier attempt. It is written anew once the job is complete, or if you remove it.")
        return "outdated"
    if not (is_wanted or path.exists()):
        return None
    with atomic(path) as partial, uproot.recreate(partial.open("w+b")) as file, progress("writing ROOT") as bar:
        for number, table in enumerate(scored.tables()):
            branches = {name: _branch(table[name], name in nullable_flags) for name in table.column_names}
            if not number:
                file.mktree("predictions", {name: branch.type.content for name, branch in branches.items()})
            if len(table):
                file["predictions"].extend(branches)
            bar.update(len(table))
    return "current"


def _branch(chunks: pa.ChunkedArray, is_nullable_flag: bool) -> ak.Array:
    column = (chunks.cast(pa.int8()) if is_nullable_flag else chunks).combine_chunks()
    for is_kind, filler in FILLERS.items():
        if is_kind(column.type):
            column = pc.fill_null(column, pa.scalar(filler, column.type))
    return ak.drop_none(ak.from_arrow(column))
