"""`gvdnn simulate sample=anais`: the simulator's records as Parquet files, which say that they are simulated."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow as pa
from pydantic import NonNegativeInt, PositiveInt

from gvdnn.anais.simulation.simulator import Run, Simulator
from gvdnn.core.config import Config, refuse_unused
from gvdnn.core.console import progress, say
from gvdnn.core.settings import Settings
from gvdnn.events.table import Columns
from gvdnn.io.containers.parquet import write_parquet

LIVE_TIMES = "_live_times.csv"
MUON_VETO = 1.0  # s, for which the live time is given


class Size(Settings):
    seed: NonNegativeInt
    events: PositiveInt


class Simulation(Settings):
    run: Run
    simulator: Simulator


def simulate(config: Config, output: Path) -> None:
    refuse_unused(config, "simulate", config.keys() - {"sample", "anais", *Size.model_fields}, "with sample=anais")
    simulation = Simulation.parse(config["anais"], "anais")
    size = Size.parse({key: config[key] for key in Size.model_fields})
    simulator = simulation.simulator
    kinds, metadata = list(simulator.rates(simulation.run)), {"gvdnn.seed": str(size.seed)}
    with progress(f"{simulation.run} events", size.events) as bar:
        for number, records in enumerate(simulator.records(simulation.run, size.events, size.seed)):
            _write_records(records, kinds, metadata, output / f"part-{number:06d}.parquet")
            bar.update(len(records.time))
    stop = float(records.time[-1])
    row = f"{simulator.start_time:.0f},{int(stop) + 1},{simulator.live_share(MUON_VETO):.8g}"
    (output / LIVE_TIMES).write_text(f"start,stop,live_fraction\n{row}\n")
    say(f"{size.events:,} simulated {simulation.run} events are in {output}.")
    say(f"With a muon veto of {MUON_VETO:g} s, they make {simulator.live_days(stop, MUON_VETO):.4g} live days.")


def _write_records(records: Columns, kinds: Sequence[str], metadata: Mapping[str, str], path: Path) -> None:
    columns = dict(records) | {"kind": pa.array(kinds).take(records.kind)}
    for name, traces in records.only("pmt0", "pmt1").items():
        columns[name] = pa.FixedSizeListArray.from_arrays(traces.ravel(), traces.shape[1])
    write_parquet(pa.table(columns, metadata={"gvdnn.simulated": "anais", "gvdnn.format": "1", **metadata}), path)
