"""Typed results as the JSON that users read. A dataclass's fields are its keys, with three exceptions.

- A field whose default is None is left out while it is None.
- A field with the metadata `INLINE` gives its own keys to its parent.
- A field with the metadata `OR_EMPTY` is `{}` while it is None.
"""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel

INLINE, OR_EMPTY = {"json": "inline"}, {"json": "or empty"}


def as_plain(result: object) -> Any:
    """Return what JSON can hold. NaN and infinity become null."""
    if isinstance(result, BaseModel):
        return result.model_dump(mode="json")
    if is_dataclass(result):
        plain: dict[str, Any] = {}
        for field in fields(result):
            value = getattr(result, field.name)
            if field.metadata == INLINE:
                plain |= as_plain(value)
            elif value is not None or field.default is not None:
                plain[field.name] = {} if value is None and field.metadata == OR_EMPTY else as_plain(value)
        return plain
    if isinstance(result, np.ndarray | np.generic):
        return as_plain(result.tolist())
    if isinstance(result, Mapping):
        return {key: as_plain(value) for key, value in result.items()}
    if isinstance(result, list | tuple):
        return [as_plain(item) for item in result]
    return None if isinstance(result, float) and not math.isfinite(result) else result
