"""Convert a model to a JSON tree and pools of numbers, and those to records."""

from collections import defaultdict
from math import isfinite, prod
from typing import Any

import numpy as np

from ensembleuq.serialization.records import Record, to_record


def encode_model(model: Any) -> tuple[Any, dict[str, np.ndarray]]:
    """Return the tree, and for each dtype all its arrays' values in the order of the tree."""
    if to_record(model) is None:
        raise _make_type_error(model, "the model")
    encoder = _Encoder()
    tree = encoder.encode(model, type(model).__name__)
    return tree, {dtype: np.concatenate(flat) for dtype, flat in encoder.pools.items()}


def decode_tree(tree: Any, pools: dict[str, np.ndarray]) -> Record:
    """Undo `encode_model`, as far as records."""
    return _Decoder(pools).decode(tree)


class _Encoder:
    def __init__(self) -> None:
        self.pools: dict[str, list[np.ndarray]] = defaultdict(list)
        # Holding each object keeps its id from being reused.
        self.encoded: dict[int, tuple[int, Any]] = {}

    def encode(self, value: Any, location: str) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and isfinite(value)):
            return value
        if kind is float:
            return {"float": repr(value)}
        if kind in (list, tuple):
            items = [self.encode(item, f"{location}[{i}]") for i, item in enumerate(value)]
            return items if kind is list else {"tuple": items}
        if kind is dict:
            return {"dict": [self.encode(list(item), location) for item in value.items()]}
        if isinstance(value, np.generic):
            return {"scalar": self.encode(np.asarray(value), location)}
        if kind is np.ndarray and value.dtype.kind in "biuf":
            # The order in memory can change the last digit of a product, so it is kept.
            order: Any = "F" if value.flags.fnc else "C"
            self.pools[value.dtype.name].append(value.ravel(order))
            return {"array": value.dtype.name, "shape": value.shape, "order": order}
        if kind is np.ndarray and all(isinstance(item, str) for item in value.flat):
            return {"text": value.tolist()}
        return self._encode_object(value, location)

    def _encode_object(self, value: Any, location: str) -> Any:
        if id(value) in self.encoded:
            return {"reference": self.encoded[id(value)][0]}
        if (record := to_record(value)) is None:
            raise _make_type_error(value, location)
        state = {key: self.encode(item, f"{location}.{key}") for key, item in record.fields.items()}
        self.encoded[id(value)] = len(self.encoded), value
        return {"class": record.name, "state": state}


class _Decoder:
    def __init__(self, pools: dict[str, np.ndarray]) -> None:
        self.unread = dict(pools)
        self.records: list[Record] = []

    def decode(self, node: Any) -> Any:
        match node:
            case None | bool() | int() | float() | str():
                return node
            case list():
                return [self.decode(item) for item in node]
            case {"class": name, "state": state}:
                record = Record(name, {key: self.decode(item) for key, item in state.items()})
                self.records.append(record)
                return record
            case {"reference": int(index)}:
                return self.records[index]
            case {"array": dtype, "shape": shape, "order": order}:
                size, pool = prod(map(int, shape)), self.unread[dtype]
                self.unread[dtype] = pool[size:]
                return pool[:size].astype(dtype).reshape(shape, order=order)
            case {"scalar": array}:
                return self.decode(array)[()]
            case {"tuple": list(items)}:
                return tuple(self.decode(items))
            case {"dict": list(pairs)}:
                return dict(self.decode(pairs))
            case {"float": "nan" | "inf" | "-inf" as text}:
                return float(text)
            case {"text": items}:
                return np.array(items, dtype=object)
        raise ValueError("Unknown kind of node.")


def _make_type_error(value: Any, location: str) -> TypeError:
    return TypeError(
        f"Cannot save {location}, a {type(value).__name__}: a model file holds only this "
        "package's own models, arrays, numbers and text."
    )
