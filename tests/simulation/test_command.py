from importlib.resources import files

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from simulation.cases import sample

from gvdnn import run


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
    table, expected = pd.read_parquet(tmp_path / "sim", columns=["key", "zenith"]), sample("nu_atm", 10_100, seed=3)
    np.testing.assert_array_equal(table.key, expected.rows.key)
    np.testing.assert_array_equal(ak.flatten(ak.from_parquet(shards).hits.t_res), expected.hits.t_res)


def test_pseudo_data_of_the_users_cluster_has_its_truth_aside(gvdnn, tmp_path):
    shipped = (files("gvdnn.conf") / "detector/baikal.yaml").read_text()
    (tmp_path / "mine.yaml").write_text(shipped.replace("modules_per_string: 36", "modules_per_string: 12"))
    result = gvdnn("simulate", "sample=exp", "events=200", "detector=mine.yaml", "output=sim")
    assert result.returncode == 0, result.stderr
    data, truth = (pd.read_parquet(tmp_path / folder) for folder in ("sim", "sim/_truth"))
    assert set(data) == {"hits", "key"}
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
    assert job("again", f"seed={int(first.schema.metadata[b'gvdnn.seed'])}").equals(first)
