import json
from importlib.resources import files

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from simulation.cases import sample

from gvdnn import UserError, run


def test_shards_read_as_one_table_of_the_librarys_events(gvdnn, tmp_path):
    result = gvdnn("simulate", "sample=nu_atm", "events=1.01e4", "seed=3", "output=sim")
    assert "10,100 simulated nu_atm events" in result.stdout
    shards = sorted(tmp_path.glob("sim/*.parquet"))
    assert len(shards) == 2
    assert pq.read_schema(shards[1]).metadata == {
        b"gvdnn.simulated": b"nu_atm",
        b"gvdnn.detector": b"baikal",
        b"gvdnn.seed": b"3",
    }
    table, expected = pd.read_parquet(tmp_path / "sim", columns=["key", "live_time"]), sample("nu_atm", 10_100, seed=3)
    assert f"or {86_400 * len(table) / table.live_time.sum():.3g} a day" in result.stdout
    np.testing.assert_array_equal(table.key, expected.rows.key)
    np.testing.assert_array_equal(ak.flatten(ak.from_parquet(shards).hits.t_res), expected.hits.t_res)


def test_pseudo_data_of_the_users_cluster_has_its_truth_aside(tmp_path):
    shipped = (files("gvdnn.conf") / "detector/baikal.yaml").read_text()
    released = "".join(line for line in shipped.splitlines(keepends=True) if "merging:" not in line)
    (tmp_path / "mine.yaml").write_text(released.replace("modules_per_string: 36", "modules_per_string: 12"))
    run("simulate", "sample=exp", "events=200", detector=tmp_path / "mine.yaml", output=tmp_path / "sim")
    data, truth = (pd.read_parquet(tmp_path / folder) for folder in ("sim", "sim/_truth"))
    assert set(data) == {"hits", "key", "live_time"}
    assert set(data.hits[0][0]) == {"q", "t", "x", "y", "z", "channel"}
    assert max(hit["channel"] for hits in data.hits for hit in hits) == 95
    assert data.key.equals(truth.key)
    assert set(truth.origin) == {"noise", "eas"}


def test_a_mistake_is_one_line_and_leaves_nothing(gvdnn, tmp_path):
    result = gvdnn("simulate", "sample=eas", "detector=orca6", "output=sim")
    assert result.returncode == 2
    assert result.stderr == "error: detector orca6 cannot be simulated: its file lacks water, modules, trigger\n"
    assert not any(tmp_path.iterdir())


def test_default_jobs_differ_and_each_records_the_seed_that_repeats_it(tmp_path):
    def job(name, *overrides):
        run("simulate", "sample=nu_cosm", "events=50", *overrides, output=tmp_path / name)
        return pq.read_table(tmp_path / name / "part-000000.parquet")

    first, second = job("first"), job("second")
    assert not set(first["key"].to_pylist()) & set(second["key"].to_pylist())
    seed = json.loads((tmp_path / "first/_run.json").read_text())["seed"]
    assert seed == int(first.schema.metadata[b"gvdnn.seed"])
    assert job("again", f"seed={seed}").equals(first)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (("sample=eas", "+evnts=5"), "unknown key evnts"),
        (("sample=eas", "+simulation.eas.horizn=true"), "unknown key simulation.eas.horizn"),
        (("sample=eas", "anais.run=neutron"), "anais.* has no effect with sample=eas"),
        (("sample=anais", "detector=orca6"), "detector.* has no effect with sample=anais"),
        (("sample=anais", "simulation.negligible=0"), "simulation.* has no effect with sample=anais"),
    ],
)
def test_a_setting_without_effect_is_refused(overrides, message, tmp_path):
    with pytest.raises(UserError, match=message):
        run("simulate", *overrides, events=10, output=tmp_path / "sim")
