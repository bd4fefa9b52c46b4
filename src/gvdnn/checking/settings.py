"""The settings of `gvdnn.check`. `conf/check.yaml` says what each one means."""

from pathlib import Path

from gvdnn.io.settings import Reading


class Checking(Reading):
    input: str | list[str]
    model: Path | None
    allow_unfamiliar: bool
