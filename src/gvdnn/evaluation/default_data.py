"""The events of an evaluation that names none: the files that its models were trained on, or else the simulator's."""

from pathlib import Path
from typing import Any, NamedTuple

from gvdnn.core.config import Config, compose
from gvdnn.core.console import say
from gvdnn.core.errors import UserError
from gvdnn.io.settings import Reading
from gvdnn.pipeline.folder import read_cards

OTHERWISE = "Name the events with data.eas= and its kin, or simulate them with data=simulated."


class TrainingFiles(NamedTuple):
    files: dict[str, list[str]]  # by sample
    reading: dict[str, Any]  # the settings that they were read with


def with_default_data(config: Config) -> Config:
    """Fill in what the config's `data` leaves null: where the events come from, and how many of them."""
    data = config["data"]
    if data["simulated"] is not None and None not in data["events"].values():
        return config
    models = config["model"] if isinstance(config["model"], list) else [config["model"]]
    trained_on = _common_files(models) if data["simulated"] is None else None
    group = "files" if trained_on or data["simulated"] is False else "simulated"
    defaults = compose("evaluate", ["model=any", f"data={group}"])
    sizes = defaults["data"]["events"] | _given(data["events"])
    config = config | {"data": defaults["data"] | _given(data) | {"events": sizes}}
    if not trained_on:
        return config
    files = {name: sources for name, sources in trained_on.files.items() if sizes.get(name) != 0}
    config |= {key: value for key, value in trained_on.reading.items() if config[key] == defaults[key]}
    reader = Reading.parse({key: config[key] for key in Reading.model_fields}).reader()
    for sources in files.values():
        try:
            if failures := reader.find(sources).failures:
                raise UserError(failures[0])
        except UserError as error:
            raise UserError(
                f"the model is evaluated on the files that it was trained on, but {error}. {OTHERWISE}"
            ) from None
    say(f"The model was trained on files, so it is evaluated on their unseen events: {', '.join(files)}.")
    return config | {"data": config["data"] | files}


def _given(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}


def _common_files(models: list[object]) -> TrainingFiles | None:
    found = [own for model in models if (own := _training_files(Path(str(model)))).files]
    common: dict[str, list[str]] = {}
    for own in found:
        for name, sources in own.files.items():
            if common.setdefault(name, sources) != sources or own.reading != found[0].reading:
                raise UserError(f"the models were trained on different files, or read them differently. {OTHERWISE}")
    return TrainingFiles(common, found[0].reading) if found else None


def _training_files(model: Path) -> TrainingFiles:
    """Return the files that a model was trained on. A later stage's take the place of an earlier one's."""
    found = TrainingFiles({}, {})
    for trained_on in sorted(
        (card.trained_on for card in read_cards(model).values()), key=lambda own: len(own.follows)
    ):
        listed = {  # a card of gvdnn 0.1.0 has no `files`, and only lists what was read
            name: about["sources"] for name, about in trained_on.samples.items() if about["sources"] != ["simulator"]
        }
        if own := trained_on.files or listed:
            found = TrainingFiles(found.files | own, trained_on.reading)
    return found
