import awkward as ak
import h5py
import numpy as np
import pandas as pd
import pytest
import uproot
from anais.cases import write_records, write_wavedump

from gvdnn.anais.inputs.reading import find_sources, read_events
from gvdnn.anais.status import NAMES
from gvdnn.anais.waveforms.features import PAPER, measure
from gvdnn.core.errors import UserError
from gvdnn.events.table import Columns


@pytest.fixture
def read(stage, monkeypatch):
    monkeypatch.setattr("gvdnn.anais.inputs.reading.RECORDS", 25)

    def read(path, **changes):
        settings = stage.input.model_copy(update=changes)
        chunks = [chunk for source in find_sources(path) for chunk in read_events(source, settings)]
        return Columns.concatenate([measure(chunk, settings, stage.pulses) for chunk in chunks])

    return read


def assert_same(events, expected):
    for name in ("status", "P1", "mu_p", "n0", "area1"):
        np.testing.assert_array_equal(events[name], expected[name])


@pytest.mark.parametrize("name", ["a.root", "a.h5", "a.parquet", "wave0.dat"])
def test_every_format_gives_the_same_features(stage, records, read, tmp_path, name):
    write_records(records, tmp_path / name)
    assert_same(read(tmp_path), measure(records, stage.input, stage.pulses))


def test_other_layouts_names_and_polarity(stage, records, read, tmp_path):
    expected = measure(records, stage.input, stage.pulses)
    both = 16383 - np.stack([records.pmt0, records.pmt1], axis=1)
    with uproot.recreate(tmp_path / "a.root") as file:
        file["ntuple"] = {"wf": both, "det": records.detector + 1}
        file.mktree("other", {"x": np.arange(3)})
    table = np.zeros(len(both), [("wf", ">i2", (2, 2520)), ("det", ">i4")])
    table["wf"], table["det"] = both, records.detector + 1
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["run/table"] = table
    names = {"pmt0": "wf[0]", "pmt1": "wf[1]", "detector": "det-1"}
    for source in ("a.root:ntuple", "a.h5:run/table"):
        events = read(tmp_path / source, names=names, polarity="positive")
        assert_same(events, expected)
        np.testing.assert_array_equal(events.detector, records.detector)
    with pytest.raises(UserError, match=r"name one of its trees.*ntuple, other"):
        read(tmp_path / "a.root")
    with pytest.raises(UserError, match=r"input.polarity=negative"):
        read(tmp_path / "a.root:ntuple", names=names)


@pytest.mark.parametrize("name", ["a.root", "a.parquet", "a.h5"])
def test_short_records_are_truncated_and_leave_the_others_alone(stage, records, read, tmp_path, name):
    rows = list(records.pmt1)
    rows[0], rows[30] = rows[0][:0], rows[30][:2000]
    ragged = ak.unflatten(np.concatenate(rows), [len(row) for row in rows])
    if name == "a.h5":
        ragged = np.array(rows, h5py.vlen_dtype(np.int16))
    events = read(write_records({"pmt0": records.pmt0, "pmt1": ragged}, tmp_path / name))
    short = np.isin(np.arange(60), [0, 30])
    assert set(NAMES[events.status[short]]) == {"truncated"}
    assert_same(events.take(~short), measure(records, stage.input, stage.pulses).take(~short))


def test_wavedump_files_pair_up_and_a_cut_off_end_is_counted(records, read, tmp_path):
    write_wavedump(records.pmt0, tmp_path / "wave4.dat")
    with pytest.raises(UserError, match=r"no wave5.dat"):
        read(tmp_path / "wave4.dat")
    write_wavedump(records.pmt1, partner := tmp_path / "wave5.dat")
    partner.write_bytes(partner.read_bytes()[:-6000])
    events = read(tmp_path / "wave*.dat")
    assert list(NAMES[events.status] == "truncated") == [False] * 58 + [True] * 2
    assert set(events.detector) == {2}
    with pytest.raises(UserError, match=r"announces 2520 samples, but input.samples=3000"):
        read(partner, samples=3000)
    write_wavedump(records.pmt1, partner, counters=np.arange(60) + (np.arange(60) > 40))
    with pytest.raises(UserError, match="record 41 is of another trigger"):
        read(partner)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"samples": 2400}, "records of 2520 samples, but input.samples=2400"),
        ({"samples": 2600}, "records of 2520 samples"),
        ({"names": {"pmt0": "wf"}}, "no column wf, nor P1.*there are: pmt0"),
        ({"names": {"pmt0": "time"}}, "time must hold one list"),
        ({"names": {"energy": "pmt0"}}, "holds a list per event"),
        ({"names": {"since_muon": "1000*since_muon"}}, "since_muon must be in s"),
        ({"names": {"multiplicity": "0*multiplicity"}}, "the number of modules"),
        ({"names": {"detector": "time"}}, "modules are numbered"),
    ],
)
def test_wrong_settings_name_the_file_and_the_cause(records, read, tmp_path, changes, cause):
    with pytest.raises(UserError, match=f"a.parquet: .*{cause}"):
        read(write_records(records, tmp_path / "a.parquet"), **changes)


@pytest.mark.parametrize("name", ["a.root", "a.h5", "a.parquet"])
def test_a_damaged_file_is_named(records, read, tmp_path, name):
    path = write_records(records, tmp_path / name)
    path.write_bytes(path.read_bytes()[:50_000])
    with pytest.raises(UserError, match=name):
        read(path)


def test_a_spreadsheet_in_microseconds(samples, read, tmp_path):
    table = pd.DataFrame(samples["neutron"].events.only(*PAPER, "energy")).head(20)
    table.loc[3, "CAP50"] = np.nan
    table.assign(mu_p=table.mu_p / 1000).to_csv(tmp_path / "a.csv", sep=";", decimal=",", encoding="utf-8-sig")
    with pytest.raises(UserError, match="mu_p must be in ns"):
        read(tmp_path / "a.csv")
    events = read(tmp_path / "a.csv", names={"mu_p": "1000*mu_p"})
    np.testing.assert_allclose(events.mu_p, table.mu_p, rtol=1e-6)
    assert list(NAMES[events.status]) == ["ok"] * 3 + ["not_finite"] + ["ok"] * 16
