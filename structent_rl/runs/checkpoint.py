"""The checkpoint format: an `.npz` archive of numbered arrays, and JSON that references them."""

import json
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import torch

from structent.core.atomic_write import open_atomic
from structent_rl.common.learner import State
from structent_rl.runs.migrations import FORMAT_VERSION, check_version

_READ_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    ValueError,
    KeyError,
    TypeError,
    EOFError,
    RecursionError,
)


def save(path: Path, state: State) -> None:
    """Write `state` to `path` atomically."""
    arrays: dict[str, Any] = {}
    layout = json.dumps({"format": FORMAT_VERSION, "state": _encode_value(state, arrays)}).encode()
    with open_atomic(path) as file:
        np.savez(file, allow_pickle=False, layout=np.frombuffer(layout, np.uint8), **arrays)


def load(path: Path, keys: Collection[str] | None = None) -> tuple[int, State]:
    """Return the format version and the state in `path`, with its tensors on the CPU.

    If `keys` is given, only those top-level entries are read. Nothing is unpickled.
    """
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            layout = json.loads(arrays["layout"].tobytes())
            check_version(layout["format"])
            return layout["format"], {
                key: _decode_value(value, arrays)
                for key, value in layout["state"]["dict"]
                if keys is None or key in keys
            }
    except _READ_ERRORS as error:
        raise ValueError(f"{path} is not a readable checkpoint: {error}") from None


def is_finite(value: Any) -> bool:
    """Return whether every tensor in the nested `value` is finite."""
    match value:
        case torch.Tensor():
            return bool(value.isfinite().all())
        case dict():
            return all(map(is_finite, value.values()))
        case list() | tuple():
            return all(map(is_finite, value))
    return True


def _encode_value(value: Any, arrays: dict[str, Any]) -> Any:
    """Return `value` as JSON data, and add the arrays that it references to `arrays`."""
    match value:
        case torch.Tensor():
            return {"tensor": _encode_value(value.detach().cpu().numpy(), arrays)["array"]}
        case np.ndarray():
            name = str(len(arrays))
            arrays[name] = value
            return {"array": name}
        case np.generic():
            return {"scalar": _encode_value(np.asarray(value), arrays)}
        case dict():  # as pairs, because an optimiser's keys are integers
            return {"dict": [[key, _encode_value(item, arrays)] for key, item in value.items()]}
        case tuple():
            return {"tuple": [_encode_value(item, arrays) for item in value]}
        case list():
            return [_encode_value(item, arrays) for item in value]
    return value


def _decode_value(value: Any, arrays: Any) -> Any:
    """Invert `_encode_value`."""
    match value:
        case {"tensor": name}:
            return torch.from_numpy(arrays[name])
        case {"array": name}:
            return arrays[name]
        case {"scalar": array}:
            return _decode_value(array, arrays)[()]
        case {"dict": pairs}:
            return {key: _decode_value(item, arrays) for key, item in pairs}
        case {"tuple": items}:
            return tuple(_decode_value(item, arrays) for item in items)
        case list():
            return [_decode_value(item, arrays) for item in value]
    return value
