"""Dataclasses to JSON and arrays, and back, by their type annotations. A new operator needs nothing here."""

from collections.abc import Callable
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from midge.errors import require
from midge.graph import Op

_hints = cache(get_type_hints)


def pack(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """The value as JSON data. Each array is added to `arrays`, and its name stands in for it."""
    if isinstance(value, np.ndarray):
        name = f"a{len(arrays)}"
        arrays[name] = value
        return name
    if is_dataclass(value):
        packed = {field.name: pack(getattr(value, field.name), arrays) for field in fields(value)}
        return {"op": value.stored_as, **packed} if isinstance(value, Op) else packed
    if isinstance(value, tuple | list):
        return [pack(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def unpack(data: Any, kind: Any, array: Callable[[str], np.ndarray]) -> Any:
    """Rebuild a value of the annotated type `kind`, or raise MidgeError where the data is not one."""
    parts = get_args(kind)
    if get_origin(kind) is UnionType:
        (present,) = set(parts) - {NoneType}
        return None if data is None else unpack(data, present, array)
    if get_origin(kind) is tuple:
        require(isinstance(data, list), "a list is missing")
        parts = parts[:1] * len(data) if parts[-1] is ... else parts
        require(len(parts) == len(data), "a list has the wrong length")
        return tuple(unpack(item, part, array) for item, part in zip(data, parts, strict=True))
    if kind is np.ndarray:
        return array(unpack(data, str, array))
    if kind is Op or is_dataclass(kind):
        require(isinstance(data, dict), "a record is missing")
        if kind is Op:
            name = unpack(data.get("op"), str, array)
            # Version 1 put the module before the name of a user's own operator.
            kind = Op.named(name) or Op.named(name.partition(".")[2])
            require(kind, f"it has the unknown operator {name[:40]!r}")
        given = [field.name for field in fields(kind) if field.name in data or field.default is MISSING]
        return kind(**{name: unpack(data.get(name), _hints(kind)[name], array) for name in given})
    require(type(data) is kind or (kind, type(data)) == (float, int), f"a field is no {kind.__name__}")
    require(kind is not int or abs(data) < 1 << 31, "a number is out of range")
    return kind(data)
