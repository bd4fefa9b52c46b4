"""`python -m gvdnn.threshold`: set a model's last threshold, or measure it, on any amount of Monte Carlo."""

from pathlib import Path

from gvdnn.core.command import Config, heavy_imports, launch


def threshold(config: Config, output: Path) -> None:
    from gvdnn.thresholding.settings import Thresholding

    settings = Thresholding.of(config)  # before the slow imports
    with heavy_imports():
        from gvdnn.thresholding.job import set_and_measure

    set_and_measure(settings, output)


def main() -> None:
    launch("threshold", threshold)


if __name__ == "__main__":
    main()
