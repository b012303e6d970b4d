"""Encoding of values as JSON and arrays. Non-JSON types are written as {"tag": [part, ...]}."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from entropic_scree._serialization.archive import AnyArray


class TypeCodec(NamedTuple):
    """The encoding of one type. Loading a file calls no constructor other than `decode`."""

    tag: str
    value_type: Any
    encode: Callable[[Any], Sequence[Any]]
    decode: Callable[..., Any]


class Codec:
    def __init__(self, type_codecs: Sequence[TypeCodec]) -> None:
        """A value uses the first codec whose type it is an instance of."""
        self._type_codecs = type_codecs
        self._decoders = {codec.tag: codec.decode for codec in type_codecs}

    def encode(self, value: Any, arrays: list[AnyArray]) -> Any:
        """Return JSON data. Each array is appended to `arrays`, and represented by its index."""
        if value is None or type(value) in (bool, int, str):
            return value
        if type(value) is float and math.isfinite(value):
            return value
        if isinstance(value, list):
            return [self.encode(item, arrays) for item in value]
        if isinstance(value, dict) and all(type(key) is str for key in value):
            return {"fields": {name: self.encode(item, arrays) for name, item in value.items()}}
        if isinstance(value, np.ndarray) and value.dtype != object:
            arrays.append(value)
            return {"array": len(arrays) - 1}
        for codec in self._type_codecs:
            if isinstance(value, codec.value_type):
                return {codec.tag: self.encode(list(codec.encode(value)), arrays)}
        raise TypeError(
            f"The {type(value).__name__} value {value!r:.60} cannot be saved. "
            "Convert such labels or values to strings, numbers or times before the analysis."
        )

    def decode(self, value: Any, read_array: Callable[[int], AnyArray]) -> Any:
        if isinstance(value, list):
            return [self.decode(item, read_array) for item in value]
        if not isinstance(value, dict):
            return value
        ((tag, parts),) = value.items()
        if tag == "fields":
            return {name: self.decode(item, read_array) for name, item in parts.items()}
        if tag == "array":
            return read_array(parts)
        return self._decoders[tag](*self.decode(parts, read_array))
