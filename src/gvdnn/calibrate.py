"""`python -m gvdnn.calibrate`: fit the distortions that make Monte Carlo look like measured events."""

from pathlib import Path

from gvdnn.core.command import Config, heavy_imports, launch


def calibrate(config: Config, output: Path) -> None:
    from gvdnn.calibration.settings import Calibrating

    settings = Calibrating.of(config)  # before the slow imports
    with heavy_imports():
        from gvdnn.calibration.job import calibrate_mc

    calibrate_mc(settings, config, output)


def main() -> None:
    launch("calibrate", calibrate)


if __name__ == "__main__":
    main()
