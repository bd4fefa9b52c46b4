"""`gvdnn predict` with an ANAIS-112 model or a TMVA forest."""

from pathlib import Path

from gvdnn.anais.forests.tmva import read_weights
from gvdnn.anais.inputs.exclusions import Exclusions
from gvdnn.anais.inputs.kept import Kept
from gvdnn.anais.inputs.reading import Reader
from gvdnn.anais.inputs.settings import IDENTITY
from gvdnn.anais.selection.card import Overrides
from gvdnn.anais.selection.model import Model
from gvdnn.anais.selection.scoring import FIRST_PASS, Judging, Measuring
from gvdnn.anais.selection.tmva_scoring import TmvaScorer, Variables
from gvdnn.core.config import Config, refuse_unused
from gvdnn.core.errors import UserError
from gvdnn.io.containers import may_hold
from gvdnn.io.sources import find
from gvdnn.scoring.loop import run_tasks, score
from gvdnn.scoring.scorer import Scored
from gvdnn.scoring.settings import LoopSettings


class Prediction(LoopSettings):
    model: Path
    input: str | list[str]
    allow_unfamiliar: bool
    exclude: Exclusions
    anais: Overrides


def score_with_model(config: Config, output: Path) -> None:
    settings = Prediction.of(config)
    folder = settings.model.expanduser().absolute()
    model = Model.load(folder)
    card = settings.anais.applied(model.card)
    reader, listing = Reader(card.input, card.pulses, settings.exclude).open(settings.input)
    store = output.absolute() / FIRST_PASS

    def first_pass(measuring: Measuring) -> Scored:
        return run_tasks(measuring, listing, settings, store, "measuring")[1]

    measuring = Measuring(folder, model.identity, card, reader, settings.allow_unfamiliar, store)
    scorer = Judging(measuring, first_pass if card.by_period else None)
    scorer.schema()  # a kept column with one of our names fails now
    score(scorer, listing, settings, output)


def score_with_forest(config: Config, output: Path) -> None:
    settings = Prediction.of(config)
    unused = [f"anais.{key}" for key in config["anais"] if key != "input"]
    unused += [f"anais.input.{key}" for key in settings.anais.input if key not in ("names", "keep")]
    refuse_unused(config, "predict", [*unused, "exclude.channels", "allow_unfamiliar"], "with a TMVA forest")
    tmva, names = read_weights(settings.model.expanduser()), settings.anais.names
    if unknown := names.keys() - {*tmva.labels, *tmva.labels.values(), *IDENTITY}:
        raise UserError(f"anais.input.names.{min(unknown)}: the forest's variables are {', '.join(tmva.labels)}")
    variables = Variables(tmva, names)
    listing = find(settings.input, lambda source: any(may_hold(source, [name]) for name in variables.wanted))
    kept = Kept.of(settings.anais.keep, listing.sources, variables.wanted)
    score(TmvaScorer(variables, kept, settings.exclude), listing, settings, output)
