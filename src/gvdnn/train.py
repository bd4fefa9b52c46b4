"""`python -m gvdnn.train`: train one stage, or all of them."""

from pathlib import Path

from gvdnn.core.command import Config, heavy_imports, launch
from gvdnn.core.config import defaults_of, refuse_mistyped


def train(config: Config, output: Path) -> float:
    if config["stage"] == "anais":
        from gvdnn.anais.job import train_anais

        return train_anais(config, output)
    refuse_mistyped(config["stages"], defaults_of("train").stages, "stages")
    from gvdnn.training.settings import Training

    training = Training.parse(config)  # before the slow imports
    with heavy_imports():
        from gvdnn.training.job import train_stages

    return train_stages(training, config, output)


def main() -> None:
    launch("train", train)


if __name__ == "__main__":
    main()
