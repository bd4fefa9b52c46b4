"""A report as one HTML file, with no scripts and nothing to fetch. All text is escaped, so users' names stay text."""

import base64
import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Self

import jinja2
from matplotlib.figure import Figure

from gvdnn.core.console import say, show_table
from gvdnn.core.output import RECORD, atomic
from gvdnn.reports.style import GREY, styled


@dataclass(frozen=True)
class Headline:
    """A question that the first screen answers."""

    question: str
    answer: str
    detail: str
    interval: str = ""  # of the answer, if that is a figure

    @classmethod
    def of(cls, question: str, figure: str, unit: str, details: Sequence[str]) -> Self:
        """Answer with a formatted estimate, such as "2.0 (1.5 to 2.6)". Its value and unit are set large."""
        value, bracket, interval = figure.partition(" (")
        return cls(question, f"{value} {unit}".rstrip(), " ".join(details), f"{bracket.strip()}{interval}")

    def __str__(self) -> str:
        return f"{self.question} {self.answer} {self.interval}".rstrip() + f"\n  {self.detail}"


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    folded: bool = False  # opens on a click

    def show(self) -> None:
        """Print the table on the terminal."""
        show_table(self.caption, self.header, self.rows)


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
    terms: Mapping[str, str] = field(default_factory=dict)  # the words of the headlines, each with its meaning
    simulated: bool = False  # each figure then says so itself, since it may be shown without its page

    @property
    def plots(self) -> list[Plot]:
        return [block for section in self.sections for block in section.blocks if isinstance(block, Plot)]

    def show_first_screen(self) -> None:
        """Print the notices and the headlines on the terminal."""
        for line in (*self.notices, *(f"\n{headline}" for headline in self.headlines)):
            say(line)

    @styled()
    def write(self, path: Path, pdfs: Path | None = None) -> None:
        """Write the page, with its figures and tables numbered. With `pdfs`, each figure also goes into that folder."""
        if self.simulated:
            for plot in self.plots:
                plot.figure.suptitle("simulated", x=0.995, ha="right", size="small", color=GREY)
        environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
        environment.tests["table"] = lambda block: isinstance(block, Table)
        template = environment.from_string((files("gvdnn.reports") / "page.html").read_text("utf-8"))
        with atomic(path) as partial:
            partial.write_text(template.render(page=self), "utf-8", errors="replace")
        if pdfs:
            pdfs.mkdir(exist_ok=True)
            for plot in self.plots:
                plot.figure.set_layout_engine("none")  # the panels stay where they were put for the page
                plot.figure.savefig(pdfs / f"{plot.name}.pdf", dpi=300)


def provenance_of(output: Path) -> dict[str, str | Sequence[str]]:
    """Return the command, start, device and versions of the run that has claimed `output`."""
    record = json.loads((output / RECORD).read_bytes())
    versions = ", ".join(f"{name} {version}" for name, version in record["versions"].items())
    device = {"Device": record["device"]} if "device" in record else {}
    return {"Command": record["command"], "Started": record["started"], **device, "Versions": versions}
