"""`python -m gvdnn.simulate`: write simulated events."""

from pathlib import Path

from gvdnn.runs.command import Config, launch


def simulate(config: Config, output: Path) -> None:
    if config["sample"] == "anais":
        from gvdnn.anais.job import simulate_anais

        simulate_anais(config, output)
        return
    from gvdnn.events.detector import Detector
    from gvdnn.io.parquet import write_events
    from gvdnn.simulation import samples
    from gvdnn.simulation.settings import Simulation

    detector, simulation = Detector.named(config["detector"]), Simulation.parse(config["simulation"], "simulation")
    for number, events in enumerate(
        samples.simulate(config["sample"], int(config["events"]), config["seed"], detector, simulation)
    ):
        write_events(events, output / f"{number:06}.parquet")


def main() -> None:
    launch("simulate", simulate)


if __name__ == "__main__":
    main()
