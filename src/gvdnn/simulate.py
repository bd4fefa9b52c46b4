"""`python -m gvdnn.simulate`: write simulated events."""

import math
import secrets
from pathlib import Path

from gvdnn.core.command import Config, launch
from gvdnn.core.config import refuse_unused
from gvdnn.core.console import say
from gvdnn.core.output import record_facts

TRUTH = "_truth"  # of pseudo-data; readers of the output pass over a name that starts with "_"


def simulate(config: Config, output: Path) -> None:
    if config["sample"] == "anais":
        refuse_unused(config, "simulate", ("simulation", "detector"), "with sample=anais")
        from gvdnn.anais.job import simulate_anais as job
    else:
        refuse_unused(config, "simulate", ("anais",), f"with sample={config['sample']}")
        job = _simulate_telescope
    if config["sample"] != "exp":
        refuse_unused(config, "simulate", ("observation",), f"with sample={config['sample']}")
    elif config["observation"]["start"] is None:
        refuse_unused(config, "simulate", ("observation",), "without observation.start")
    seed = secrets.randbits(48) if config["seed"] is None else config["seed"]
    record_facts(output, seed=seed)
    job(config | {"seed": seed}, output)
    say(f"seed={seed} makes the same events again.")


def _simulate_telescope(config: Config, output: Path) -> None:
    from gvdnn.events.detector import Detector
    from gvdnn.simulation.settings import Observation, Simulation, Size

    sample, detector = config["sample"], Detector.named(config["detector"])
    size = Size.parse({key: config[key] for key in Size.model_fields})
    simulation = Simulation.parse(config["simulation"], "simulation")
    has_runs = config["observation"]["start"] is not None
    observation = Observation.parse(config["observation"], "observation") if has_runs else None

    from gvdnn.io.parquet import write_events  # these are slow to import, so the settings come first
    from gvdnn.simulation.observation import Observer
    from gvdnn.simulation.samples import each_chunk
    from gvdnn.simulation.simulator import Chunk, Simulator, without_truth

    simulator = Simulator(sample, detector, simulation)
    observer = Observer(observation, detector, simulation) if observation else None
    metadata = {"gvdnn.simulated": sample, "gvdnn.detector": detector.name, "gvdnn.seed": str(size.seed)}

    def write(chunk: Chunk) -> tuple[float, float, int]:
        """Return the sum of the weights, the live time, and the number of neutrinos from the source."""
        events, name = simulator(chunk), f"part-{chunk.number:06d}.parquet"
        if observer:
            events = observer(events, chunk)
        rows = events.rows
        n_from_source = int((rows.origin == "source").sum()) if observer else 0
        if sample == "exp":
            (output / TRUTH).mkdir(exist_ok=True)
            write_events(events, output / TRUTH / name, metadata)
            events = without_truth(events)
        write_events(events, output / name, metadata)
        return float(rows.weight.sum(dtype=float)), float(rows.live_time.sum()), n_from_source

    chunks = each_chunk(write, size.events, size.seed, f"simulating {sample}")
    weight, live_time, n_from_source = map(sum, zip(*chunks, strict=True))
    say(f"{size.events:,} simulated {sample} events are in {output}")
    if math.isfinite(live_time):
        rate = f"{weight / live_time:.3g} triggers a second, or {86_400 * weight / live_time:.3g} a day"
        say(f"They stand for {live_time / 86_400:.3g} days of one cluster's live time: {rate}.")
        record_facts(output, live_time=live_time, rate=weight / live_time)
    if observation and observation.source.share:
        say(f"{n_from_source:,} of them are neutrinos from the source, which gives some while it is below the horizon.")
    if sample == "exp":
        say(f"The same events with their truth are in {output / TRUTH}")


def main() -> None:
    launch("simulate", simulate)


if __name__ == "__main__":
    main()
