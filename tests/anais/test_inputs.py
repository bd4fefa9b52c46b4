import awkward as ak
import h5py
import numpy as np
import pandas as pd
import pytest
import uproot
from anais.cases import write_records, write_wavedump

from gvdnn.anais.inputs.reading import Reader
from gvdnn.anais.status import NAMES
from gvdnn.anais.waveforms.features import PAPER, measure
from gvdnn.core.errors import UserError
from gvdnn.events.table import Columns


@pytest.fixture
def read(stage, monkeypatch):
    monkeypatch.setattr("gvdnn.anais.inputs.reading.RECORDS", 25)

    def read(path, **changes):
        settings = stage.input.model_copy(update=changes)
        reader, listing = Reader(settings, stage.pulses).open(path)
        return Columns.concatenate(
            [chunk for source in listing.sources for chunk in reader.events(reader.part(source))]
        )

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
    with pytest.raises(UserError, match=r"name one of its trees.*ntuple.*other"):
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
    with pytest.raises(UserError, match=r"record 41 is of another trigger in wave5\.dat"):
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
        ({"names": {"time": "1000*time"}}, "time must be in s since 1970"),
        ({"names": {"run": "number"}}, "no column number"),
        ({"names": {"event": "time"}}, "must be a whole number"),
        ({"module_prefix": "_D"}, "no module number after"),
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


def test_wavedumps_text_and_float_forms_equal_its_binary_one(stage, records, read, tmp_path):
    expected = measure(records.take(slice(30)), stage.input, stage.pulses)
    for form in ("float", "text", "headers"):
        (tmp_path / form).mkdir()
    for pmt, traces in enumerate((records.pmt0[:30], records.pmt1[:30])):
        write_wavedump(traces, tmp_path / f"float/wave_{pmt}.dat", sample="<f4")
        lines = ["\n".join(map(str, trace)) + "\n" for trace in traces.tolist()]
        (tmp_path / f"text/wave{pmt}.txt").write_text("".join(lines))
        headers = [f"Record Length: 2520\nBoardID: 31\nEvent Number: {n + 7}\nPattern: 0x0\n" for n in range(30)]
        (tmp_path / f"headers/wave{pmt}.txt").write_text("".join(map(str.__add__, headers, lines)), newline="\r\n")
    (tmp_path / "text/WaveDumpConfig.txt").write_text("[COMMON]\nRECORD_LENGTH 2520\n")
    for form in ("float", "text", "headers"):
        assert_same(events := read(tmp_path / form), expected)
    assert list(events.event) == list(range(7, 37))
    for form, cause in {"float": "announces 2520", "text": "whole number of", "headers": "announces 2520"}.items():
        with pytest.raises(UserError, match=cause):
            read(tmp_path / form, samples=5040 if form == "float" else 2600)
    (tmp_path / "run.BIN").write_bytes(b"\xed\xca")
    with pytest.raises(UserError, match=r"run\.BIN: CoMPASS"):
        read(tmp_path / "run.BIN")


def test_nested_datasets_and_any_letter_case(stage, records, read, tmp_path):
    columns = {"ch0/raw/values": records.pmt0, "ch1/raw/values": records.pmt1, "Energy": records.true_energy}
    others = {"time": records.pmt0, "run": records.time}  # they only share our names
    names = {"pmt0": "ch0/raw/values", "pmt1": "ch1/raw/values"}
    events = read(write_records(columns | others, tmp_path / "a.h5"), names=names)
    assert_same(events, measure(records, stage.input, stage.pulses))
    np.testing.assert_allclose(events.energy, records.true_energy, rtol=1e-6)
    assert not {"time", "run"} & events.keys()


def test_a_timestamp_column_gives_seconds(records, read, tmp_path):
    stamps = pd.Series(pd.to_datetime(records.time, unit="s", utc=True)).where(np.arange(60) != 3)
    pd.DataFrame({"pmt0": list(records.pmt0), "pmt1": list(records.pmt1), "time": stamps}).to_parquet(tmp_path / "a.pq")
    expected = np.where(np.arange(60) == 3, np.nan, records.time)
    np.testing.assert_allclose(read(tmp_path / "a.pq").time, expected, rtol=0, atol=1e-5)


@pytest.fixture
def hits(stage, records):
    """The records as 40 triggers of three modules, of which 10 have two hits. Trigger 39 has none."""
    measured = measure(records, stage.input, stage.pulses)
    hits = records.take((measured.status == 0) & (measured.pulses == 2)).take(slice(49))
    hits["event"] = np.sort(np.r_[np.arange(39), np.arange(0, 30, 3)])
    hits["detector"] = np.where(np.diff(hits.event, prepend=-1), hits.event % 3, 2)
    hits["multiplicity"] = np.bincount(hits.event)[hits.event]
    hits["time"] = 1.6e9 + 0.37 * hits.event
    return hits


def assert_hits(events, hits, stage):
    events = events.take(np.lexsort((events.detector, events.event)))
    assert_same(events, measure(hits, stage.input, stage.pulses))
    for name in ("event", "detector", "multiplicity"):
        np.testing.assert_array_equal(events[name], hits[name])


@pytest.mark.parametrize("layout", ["array", "branches", "flags", "lists", "wavedump"])
def test_an_entry_for_each_trigger_gives_the_modules_that_were_hit(stage, hits, read, tmp_path, layout):
    traces = np.rint(np.random.default_rng(0).normal(15000, 3, (40, 3, 2, 2520))).astype(np.int16)
    traces[hits.event, hits.detector] = np.stack([hits.pmt0, hits.pmt1], axis=1)
    columns, names = {"wf": traces}, {"pmt0": "wf[{module}][0]", "pmt1": "wf[{module}][1]"}
    if layout == "branches":
        columns = {f"ch{channel:02d}": traces[:, channel // 2, channel % 2] for channel in range(6)}
        names = dict.fromkeys(names, "ch{channel:02d}")
    elif layout == "flags":
        columns["hit"], names["triggered"] = np.zeros((40, 3), bool), "hit[{module}]"
        columns["hit"][hits.event, hits.detector] = True
        traces[~columns["hit"]] = traces[0, 0]  # a pulse that the flag overrules
    elif layout == "lists":
        counts = np.bincount(hits.event, minlength=40)
        columns = {name: ak.unflatten(hits[name], counts) for name in ("pmt0", "pmt1", "detector")}
        names = {name: name + "[{module}]" for name in columns}
    if layout == "wavedump":
        for channel in range(6):
            write_wavedump(traces[:, channel // 2, channel % 2], tmp_path / f"wave{channel}.dat")
        events = read(tmp_path)
    else:
        path = tmp_path / ("a.parquet" if layout == "lists" else "a.root")
        events = read(write_records(columns | {"event": np.arange(40)}, path), names=names, modules=3)
    assert_hits(events.take(slice(-1)), hits, stage)
    assert (events.entry[-1], NAMES[events.status[-1]], events.detector[-1]) == (39, "empty", -1)


@pytest.mark.parametrize("columns", [("event",), ("event", "time")])
def test_a_file_for_each_module_gives_the_multiplicity_within_its_run(stage, hits, read, tmp_path, columns):
    for run in (7, 8):
        for module in range(3):
            own = hits.take(hits.detector == module).only("pmt0", "pmt1", *columns)
            write_records(own, tmp_path / f"run{run}_D{module}.h5")
    events = read(tmp_path, module_prefix="_D")
    assert_hits(events.take(slice(49)), hits, stage)
    assert_hits(events.take(slice(49, None)), hits, stage)


def test_the_multiplicity_is_derived_only_where_the_rows_show_it(stage, hits, read, tmp_path):
    rows = hits.only("pmt0", "pmt1", "detector", "event")
    assert_hits(read(write_records(rows, tmp_path / "a.h5")), hits, stage)
    assert "multiplicity" not in read(write_records(rows | {"event": np.arange(49)}, tmp_path / "b.h5"))
    with pytest.raises(UserError, match="share their number with another"):
        read(write_records(rows | {"event": np.arange(49) % 7}, tmp_path / "c.h5"))
