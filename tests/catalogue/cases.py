"""Folders of predictions that are written by hand, so that every figure of their catalogue is known."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from support import config_of

from gvdnn.catalogue.catalogue import Catalogue
from gvdnn.catalogue.columns import STORED
from gvdnn.catalogue.settings import Cataloguing
from gvdnn.core.output import read_json, write_json
from gvdnn.pipeline.performance import ClassPerformance, Performance
from gvdnn.statistics.estimates import Proportion

RELEASED = Path(__file__).parents[1] / "released/files"
JUNE, SECOND = pd.Timestamp("2020-06-01").value, 10**9
THRESHOLD = read_json(RELEASED / "model/nu_selection.json")["threshold"]["logit"]  # 2.59
USUAL = {"source": "run.root", "season": 2020, "cluster": 1, "run": 7, "n_hits": 60, "zenith": 30.0, "azimuth": 0.0}
USUAL |= {"radius_90": 2.0, "ellipse_major": 3.0, "ellipse_minor": 1.0, "ellipse_angle": 0.0}


def measured(rate_hz, counts, triggers=10**6, **others):
    """A class of which `counts` events reach the logits 0, `THRESHOLD`, 5 and 9."""
    any_fraction = Proportion.of(1, 2)
    return ClassPerformance(
        **dict.fromkeys(["at_reference", "kept_at_reference", "recall_at_reference"], any_fraction),
        **{"simulated": True, "triggers": triggers, "rate_hz": rate_hz, "logits": (0, THRESHOLD, 5, 9)},
        **{"counts": counts, "fractions": np.divide(counts, triggers).tolist(), "trials": 4 * [triggers]},
        **others,
    )


def performance(**classes):
    usual = {"eas": measured(10, (400, 100, 0, 0)), "nu_atm": measured(0.01, (400_000, 300_000, 200_000, 0))}
    return Performance(classes=usual | classes, target=None, calibration=None, other_cuts={})


def write_model(path, threshold=THRESHOLD, measured=None):
    shutil.copytree(RELEASED / "model", path)
    card = read_json(path / "nu_selection.json")
    card["threshold"]["logit"] = threshold
    write_json(path / "nu_selection.json", card | {"performance": (measured or performance()).model_dump(mode="json")})


def triggers(seconds, **columns):
    """Rows of EAS, or of candidates if `nu_logit` says so, at these seconds of June 2020. None has no time stamp."""
    times = [None if second is None else JUNE + round(second * SECOND) for second in seconds]
    table = pd.DataFrame(USUAL | {"time_ns": pd.array(times, "Int64"), "nu_logit": np.nan} | columns)
    reached = np.where(table.nu_logit >= THRESHOLD, "candidate", "rejected")
    return table.assign(status=columns.get("status", np.where(table.nu_logit.isna(), "eas_suppressed", reached)))


def write_folder(name, *files, model="a", summary=(), measured=None):
    """Each of `files` is a list of tables of `triggers`."""
    (path := Path(name)).mkdir()
    manifest, n_rows = read_json(RELEASED / "scores/_manifest.json") | {"model": 64 * model, "inputs": []}, 0
    for number, tables in enumerate(files):
        rows = pd.concat(tables, ignore_index=True)
        rows = rows.assign(entry=rows.index, event_id=rows.get("event_id", rows.index).astype(str))
        schema = pa.schema([*(field for field in STORED if field.name in rows), ("status", pa.string())])
        pq.write_table(pa.Table.from_pandas(rows, schema), path / f"part-{number:06d}-000000-00000-00000.parquet")
        manifest["inputs"].append({"source": f"/data/{name}/{number}", "stamp": [f"/data/{name}/{number}", 1, 1]})
        n_rows += len(rows)
    stored = read_json(RELEASED / "scores/_summary.json") | {"cut_flow": {"read": n_rows}, "input_is_simulated": False}
    stored["model"]["reconstruction"] = "any"
    write_json(path / "_summary.json", stored | dict(summary))
    write_json(path / "_manifest.json", manifest)
    write_model(path / "_model", measured=measured)


def catalogue(*overrides):
    return Catalogue.of(Cataloguing.parse(config_of("candidates", *overrides)))


def validate(notice, shared_data):
    """The schema requires no key, so this also asks that every key but ours be one of its own."""
    from jsonschema import Draft202012Validator
    from referencing import Registry, Resource

    schemas = {schema["$id"]: schema for schema in map(read_json, (shared_data / "gcn").glob("*/*.json"))}
    registry = Registry().with_resources((name, Resource.from_contents(one)) for name, one in schemas.items())
    Draft202012Validator(schemas[notice["$schema"]], registry=registry).validate(json.loads(json.dumps(notice)))
    known = {key for schema in schemas.values() for key in schema["properties"]}
    assert notice.keys() - known <= {"$schema", "log10_energy", "log10_energy_error", "nu_logit"}
