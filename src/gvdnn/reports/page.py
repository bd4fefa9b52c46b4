"""A report as one HTML file, with no scripts and nothing to fetch. All text is escaped, so users' names stay text."""

import base64
import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from gvdnn.core.output import RECORD, atomic
from gvdnn.reports.style import styled


@dataclass(frozen=True)
class Headline:
    """A question that the first screen answers."""

    question: str
    answer: str
    detail: str


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    folded: bool = False  # opens on a click


@dataclass(frozen=True)
class Plot:
    name: str  # of its PDF
    caption: str
    figure: Figure

    def as_uri(self) -> str:
        drawing = io.BytesIO()
        self.figure.savefig(drawing, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
        return f"data:image/svg+xml;base64,{base64.b64encode(drawing.getvalue()).decode()}"


Block = str | Table | Plot  # a string is a paragraph


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    title: str
    sections: Sequence[Section]
    headlines: Sequence[Headline] = ()
    notices: Sequence[str] = ()  # what a reader must know first, such as that the events are simulated
    provenance: Mapping[str, str | Sequence[str]] = field(default_factory=dict)

    @styled()
    def write(self, path: Path, pdfs: Path | None = None) -> None:
        """With `pdfs`, each picture also goes into that folder."""
        environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
        environment.tests["table"] = lambda block: isinstance(block, Table)
        template = environment.from_string((files("gvdnn.reports") / "page.html").read_text("utf-8"))
        with atomic(path) as partial:
            partial.write_text(template.render(page=self), "utf-8", errors="replace")
        if pdfs:
            pdfs.mkdir(exist_ok=True)
            for block in (block for section in self.sections for block in section.blocks):
                if isinstance(block, Plot):
                    block.figure.savefig(pdfs / f"{block.name}.pdf", dpi=300)


def provenance_of(output: Path) -> dict[str, str | Sequence[str]]:
    """The command, start and versions of the run that has claimed `output`."""
    record = json.loads((output / RECORD).read_bytes())
    versions = ", ".join(f"{name} {version}" for name, version in record["versions"].items())
    return {"Command": record["command"], "Started": record["started"], "Versions": versions}
