"""Settings and files for the ANAIS tests."""

import awkward as ak
import h5py
import numpy as np
import uproot

import gvdnn
from gvdnn.anais.training.settings import Stage


def stage_settings(*overrides):
    config = gvdnn.configure("train", "stage=anais", *(f"stage.{override}" for override in overrides))
    return Stage.parse(config["stages"]["anais"], "stage")


def write_wavedump(traces, path, counters=None, sample="<u2"):
    records = np.zeros(len(traces), [("header", "<u4", 6), ("samples", sample, traces.shape[1])])
    records["header"][:, 0], records["samples"] = records.itemsize, traces
    records["header"][:, 4] = np.arange(len(traces)) if counters is None else counters
    records.tofile(path)


def write_records(columns, path):
    """Write them in the format that the name gives. `wave0.dat` gets a `wave1.dat` beside it."""
    if path.suffix == ".dat":
        write_wavedump(columns["pmt0"], path)
        write_wavedump(columns["pmt1"], path.with_name("wave1.dat"))
    elif path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file.update(columns)
    elif path.suffix == ".root":
        with uproot.recreate(path, compression=uproot.ZLIB(1)) as file:
            file.mktree("events", dict(columns))
    else:
        ak.to_parquet(ak.Array(dict(columns)), path, extensionarray=False)
    return path


def stump(expression="a", label="a", cut=1.0, options='<Option name="BoostType">AdaBoost</Option>', transform=""):
    """Return a TMVA weights file with one tree: +1 where the variable reaches the cut, and -1 elsewhere."""
    return f"""<MethodSetup Method="BDT::BDT"><Options>{options}</Options>
    <Variables><Variable VarIndex="0" Expression="{expression}" Label="{label}"/></Variables>{transform}
    <Weights><BinaryTree boostWeight="1"><Node pos="s" IVar="0" Cut="{cut}" cType="1">
    <Node pos="l" nType="-1"/><Node pos="r" nType="1"/></Node></BinaryTree></Weights></MethodSetup>"""
