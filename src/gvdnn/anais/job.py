"""What the commands do for ANAIS-112. Each imports only what it needs."""

from pathlib import Path

from gvdnn.core.config import Config


def is_forest(model: str | Path) -> bool:
    """Return whether `model` names a TMVA weights file."""
    return str(model).lower().endswith((".xml", ".xml.gz"))


def is_model(model: str | Path) -> bool:
    """Return whether `model` names a TMVA weights file, an ANAIS-112 model, or the run that trained one."""
    return is_forest(model) or any(
        Path(model, card).expanduser().exists() for card in ("anais.json", "model/anais.json")
    )


def train_anais(config: Config, output: Path) -> float:
    from gvdnn.anais.training.job import train

    return train(config, output)


def predict_anais(config: Config, output: Path) -> None:
    from gvdnn.anais.selection.job import score_with_forest, score_with_model

    (score_with_forest if is_forest(config["model"]) else score_with_model)(config, output)


def simulate_anais(config: Config, output: Path) -> None:
    from gvdnn.anais.simulation.job import simulate

    simulate(config, output)


def check_anais(config: Config, output: Path) -> None:
    from gvdnn.anais.checking import check

    check(config, output)


def is_check_of_anais(config: Config) -> bool:
    """Return whether `gvdnn check` has been given ANAIS-112 files: by `format`, `model` or their columns."""
    if config["format"] or config["model"]:
        return config["format"] == "anais" or (not config["format"] and is_model(config["model"]))
    from gvdnn.anais.inputs.reading import starts_with_anais_file

    return starts_with_anais_file(config["input"])
