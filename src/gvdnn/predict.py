"""`python -m gvdnn.predict`: score files with a trained model."""

from pathlib import Path

from gvdnn.anais.job import is_model, predict_anais
from gvdnn.core.command import heavy_imports, launch
from gvdnn.core.config import Config, refuse_unused

BAIKAL_KEYS = ("cascade", "hits", "format", "detector", "device")


def predict(config: Config, output: Path) -> None:
    if is_model(config["model"]):
        refuse_unused(config, "predict", BAIKAL_KEYS, "with an ANAIS-112 model")
        predict_anais(config, output)
    else:
        refuse_unused(config, "predict", ["anais"], "with a Baikal-GVD model")
        from gvdnn.scoring.settings import Scoring

        scoring = Scoring.parse(config)  # before the slow imports
        with heavy_imports():
            from gvdnn.scoring.baikal import score_files

        score_files(scoring, output)


def main() -> None:
    launch("predict", predict)


if __name__ == "__main__":
    main()
