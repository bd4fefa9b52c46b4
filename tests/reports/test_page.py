import base64
from html.parser import HTMLParser
from xml.etree.ElementTree import fromstring

import matplotlib

from gvdnn.core.output import output_folder
from gvdnn.reports.page import Headline, Page, Plot, Section, Table, provenance_of
from gvdnn.reports.style import literal, panels, styled

NAME = '_<script>"a" & $\\b_$</script> {{ 1 }} пробег'


class Parsed(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)


@styled()
def picture():
    figure, (axis,) = panels()
    axis.plot([1, 2], label=literal(NAME))
    assert len(axis.legend().get_texts()) == 1
    return Plot("line", NAME, figure)


def test_users_text_stays_text_and_nothing_is_fetched(tmp_path):
    blocks = [NAME, Table(NAME, [NAME], [[NAME]]), Table(NAME, [NAME], [[NAME]], folded=True), picture()]
    page = Page(NAME, [Section(NAME, blocks)], [Headline(NAME, NAME, NAME)], [NAME], {NAME: NAME, "files": [NAME]})
    page.write(tmp_path / "report.html")
    parsed = Parsed((tmp_path / "report.html").read_text("utf-8"))
    assert parsed.texts.count(NAME) == 19
    assert "script" not in dict(parsed.tags)
    links = [attributes[key] for _, attributes in parsed.tags for key in ("src", "href") if key in attributes]
    assert all(link.startswith(("#", "data:")) for link in links)
    assert fromstring(base64.b64decode(links[-1].partition(",")[2])).tag.endswith("svg")


def test_pictures_are_also_pdfs_and_the_users_style_is_left_alone(tmp_path):
    before = dict(matplotlib.rcParams.find_all("axes"))
    Page("title", [Section("section", [picture()])]).write(tmp_path / "report.html", pdfs=tmp_path / "figures")
    assert (tmp_path / "figures/line.pdf").read_bytes().startswith(b"%PDF")
    assert dict(matplotlib.rcParams.find_all("axes")) == before


def test_provenance_comes_from_the_runs_record(tmp_path):
    with output_folder(tmp_path, {}):
        assert "numpy" in provenance_of(tmp_path)["Versions"]
