"""Trees that are read through a column map."""

from collections.abc import Iterator

from gvdnn.events.table import Events
from gvdnn.io.formats import Format
from gvdnn.io.part import Part, chunk_size, pieces, within
from gvdnn.io.sources import Source
from gvdnn.io.trees import Tree, open_root


class MappedTree(Part):
    def __init__(self, source: Source, format: Format, centre: tuple[float, float, float]) -> None:
        super().__init__(source.path, source)
        self.tree, self.format, self.centre = source.name or format.tree, format, centre

    def spans(self, size: int) -> list[range]:
        with open_root(self.path) as file:
            return pieces(range(Tree(file, self.tree).n_entries), size)

    def read(self, span: range) -> Iterator[Events]:
        with open_root(self.path) as file:
            tree = Tree(file, self.tree)
            if not tree.n_entries:  # uproot cannot list the branches of every empty tree
                return
            size = chunk_size(tree.values_per_entry(self.format.hits["t"].column))
            for entries in pieces(within(span, tree.n_entries), size):
                stored = {name: tree.read(mapped.column, entries) for name, mapped in self.format.columns.items()}
                yield self.format.events_from(stored, entries, self.centre)
