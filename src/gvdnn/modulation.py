"""`python -m gvdnn.modulation`: fit an annual modulation to rates against time."""

from pathlib import Path

from gvdnn.core.command import Config, launch


def modulation(config: Config, output: Path) -> None:
    from gvdnn.anais.modulation.settings import Modulation

    settings = Modulation.parse(config)  # before the slow imports
    from gvdnn.anais.modulation.job import fit_modulation

    fit_modulation(settings, config, output)


def main() -> None:
    launch("modulation", modulation)


if __name__ == "__main__":
    main()
