"""Settings that may differ from one module to the next."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PositiveFloat, ValidationError, WrapValidator

from gvdnn.core.errors import UserError
from gvdnn.events.table import Array

MAX_MODULES = 64


def must_be(expected: str) -> WrapValidator:
    """Give one message for a choice of types, where pydantic would give one for each."""

    def check(value: Any, parse: Callable[[Any], Any]) -> Any:
        try:
            return parse(value)
        except ValidationError:
            raise ValueError(f"must be {expected}") from None

    return WrapValidator(check)


OneOrList = PositiveFloat | Annotated[list[PositiveFloat], Field(min_length=1)]
ByModule = Annotated[OneOrList, must_be("a positive number, or a list of them by module")]


def of_modules(setting: OneOrList, modules: Array, key: str) -> Array:
    """Return the setting's value for each of `modules`. `key` names the setting in an error."""
    if not isinstance(setting, list):
        return np.full(len(modules), setting)
    if modules.max() >= len(setting):
        raise UserError(f"{key} has no entry for module {modules.max()}; the list starts at module 0")
    return np.asarray(np.array(setting)[modules])
