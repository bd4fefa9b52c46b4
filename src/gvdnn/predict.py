"""`python -m gvdnn.predict`: score files with a trained model."""

from pathlib import Path

from gvdnn.core.command import Config, launch


def predict(config: Config, output: Path) -> None:
    model = Path(config["model"]).expanduser()
    if model.suffix.lower() == ".xml" or (model / "anais.json").exists() or (model / "model/anais.json").exists():
        from gvdnn.anais.job import predict_anais

        predict_anais(config, output)
    else:
        from gvdnn.scoring.baikal import score_files

        score_files(config, output)


def main() -> None:
    launch("predict", predict)


if __name__ == "__main__":
    main()
