"""`python -m gvdnn.evaluate`: a report on one model, or on several side by side."""

from pathlib import Path

from gvdnn.core.command import Config, heavy_imports, launch


def evaluate(config: Config, output: Path) -> None:
    from gvdnn.evaluation.default_data import with_default_data
    from gvdnn.evaluation.settings import Evaluation

    config = with_default_data(config)
    settings = Evaluation.parse(config)  # before the slow imports
    with heavy_imports():
        from gvdnn.evaluation.job import evaluate_models

    evaluate_models(settings, config, output)


def main() -> None:
    launch("evaluate", evaluate)


if __name__ == "__main__":
    main()
