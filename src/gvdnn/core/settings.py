"""Typed settings: what a config becomes before library code sees it."""

import reprlib
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from gvdnn.core.errors import UserError, naming_file

Share = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseModel):
    """A block of settings, which is checked and immutable. Its defaults stand in `conf/`, and not on its fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Any, prefix: str = "") -> Self:
        """Check `values`, which stand under the key `prefix` in the user's config."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(str(part) for part in (prefix, *first["loc"]) if part != "")
            if first["type"] == "extra_forbidden":
                raise UserError(f"unknown key {key}") from None
            if first["type"] == "missing":
                raise UserError(f"{key} is required") from None
            if not isinstance(first["input"], dict):
                given = first["input"]  # YAML aliases can make a short file a huge list
                key = f"{key}={given if isinstance(given, str) else reprlib.repr(given)}"
            cause = first["msg"].removeprefix("Value error, ")
            raise UserError(f"{key}: {cause}" if key else cause) from None

    @classmethod
    def load(cls, group: str, name: str | Path) -> Self:
        """Read the file that ships as `conf/<group>/<name>.yaml`, or else the user's at the path `name`."""
        folder = Path(str(files("gvdnn.conf") / group))
        shipped = {path.stem: path for path in sorted(folder.glob("*.yaml"))}
        path = shipped.get(str(name), Path(name).expanduser())
        if not path.is_file():
            raise UserError(f"{group}={name}: neither a file nor one of {', '.join(shipped)}")
        with naming_file(path):
            return cls.parse(yaml.safe_load(path.read_bytes()))
