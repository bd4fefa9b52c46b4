"""`python -m gvdnn.modulation`: fit an annual modulation to rates against time."""

from pathlib import Path

from gvdnn.core.command import Config, launch


def modulation(config: Config, output: Path) -> None:
    from gvdnn.anais.modulation.job import fit_modulation

    fit_modulation(config, output)


def main() -> None:
    launch("modulation", modulation)


if __name__ == "__main__":
    main()
