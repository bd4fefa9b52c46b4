"""`python -m gvdnn.candidates`: make one catalogue of the neutrino candidates in folders of predictions."""

from pathlib import Path

from gvdnn.core.command import Config, heavy_imports, launch


def candidates(config: Config, output: Path) -> None:
    from gvdnn.catalogue.settings import Cataloguing

    settings = Cataloguing.parse(config)  # before the slow imports
    with heavy_imports():
        from gvdnn.catalogue.job import write_catalogue

    write_catalogue(settings, output)


def main() -> None:
    launch("candidates", candidates)


if __name__ == "__main__":
    main()
