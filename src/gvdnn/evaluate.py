"""`python -m gvdnn.evaluate`: a report on one model, or on several side by side."""

from pathlib import Path

from gvdnn.core.command import Config, launch


def evaluate(config: Config, output: Path) -> None:
    from gvdnn.evaluation.job import evaluate_models

    evaluate_models(config, output)


def main() -> None:
    launch("evaluate", evaluate)


if __name__ == "__main__":
    main()
