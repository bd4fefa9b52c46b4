"""`python -m gvdnn.simulate`: write simulated events."""

import secrets
from pathlib import Path

from gvdnn.core.command import Config, launch
from gvdnn.core.console import say

TRUTH = "_truth"  # of pseudo-data; readers of the output pass over a name that starts with "_"


def simulate(config: Config, output: Path) -> None:
    if config["seed"] is None:
        config = config | {"seed": secrets.randbits(48)}
        say(f"This job draws its events with seed={config['seed']}.")
    if config["sample"] == "anais":
        from gvdnn.anais.job import simulate_anais

        simulate_anais(config, output)
    else:
        _simulate_telescope(config, output)


def _simulate_telescope(config: Config, output: Path) -> None:
    from gvdnn.events.detector import Detector
    from gvdnn.io.parquet import write_events
    from gvdnn.simulation.samples import each_chunk
    from gvdnn.simulation.settings import Simulation
    from gvdnn.simulation.simulator import Chunk, Simulator, without_truth

    sample, detector = config["sample"], Detector.named(config["detector"])
    simulator = Simulator(sample, detector, Simulation.parse(config["simulation"], "simulation"))
    metadata = {"gvdnn.simulated": sample, "gvdnn.detector": detector.name, "gvdnn.seed": str(config["seed"])}

    def write(chunk: Chunk) -> int:
        events, name = simulator(chunk), f"part-{chunk.number:06d}.parquet"
        if sample == "exp":
            (output / TRUTH).mkdir(exist_ok=True)
            write_events(events, output / TRUTH / name, metadata)
            events = without_truth(events)
        write_events(events, output / name, metadata)
        return len(events)

    written = sum(each_chunk(write, config["events"], config["seed"], f"simulating {sample}"))
    say(f"{written:,} simulated {sample} events are in {output}")
    if sample == "exp":
        say(f"The same events with their truth are in {output / TRUTH}")


def main() -> None:
    launch("simulate", simulate)


if __name__ == "__main__":
    main()
