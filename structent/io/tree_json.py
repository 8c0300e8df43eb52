"""The file format of a saved tree: one JSON object. `docs/cli.md` specifies it."""

import json
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from structent.core.arrays import FloatArray, IntArray
from structent.core.atomic_write import write_text
from structent.graph.edge_list import VertexNames
from structent.io.name_json import decode_names, encode_names
from structent.io.writers.record import AttributeValue

FORMAT = "structent-tree"
VERSION = 2

# The exceptions that converting a JSON value of the wrong type or range can raise.
CONTENT_ERRORS = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    RecursionError,
)
_VERSION_1_DEFAULTS: dict[str, Any] = {
    "edge_inflow": None,
    "description_length_saved": None,
    "community_ids": [],
    "display_names": None,
    "attributes": {},
}


class SavedTree(NamedTuple):
    """The contents of a tree file. The fields are those of `TreeData`."""

    vertices: VertexNames
    parent: IntArray
    volume: FloatArray
    cut: FloatArray
    edge_inflow: FloatArray
    entropy_by_height: tuple[tuple[int, float], ...]
    description_length_saved: float | None
    community_ids: Sequence[tuple[IntArray, int]]
    display_names: Sequence[str] | None
    attributes: Mapping[str, Sequence[AttributeValue]]


def write_tree(path: str | PathLike[str], tree: SavedTree) -> None:
    """Write `tree` to `path` atomically."""
    vertex_count = len(tree.vertices)
    is_numbered = tree.vertices == range(vertex_count)
    inflow_is_volume = np.array_equal(tree.edge_inflow, tree.volume[:vertex_count])
    content = {
        "format": FORMAT,
        "version": VERSION,
        "vertices": vertex_count if is_numbered else encode_names(tree.vertices),
        "parent": tree.parent.tolist(),
        "volume": tree.volume.tolist(),
        "cut": tree.cut.tolist(),
        "edge_inflow": None if inflow_is_volume else tree.edge_inflow.tolist(),
        "by_height": tree.entropy_by_height,
        "description_length_saved": tree.description_length_saved,
        "community_ids": [
            {"ids": ids.tolist(), "next_id": next_id} for ids, next_id in tree.community_ids
        ],
        "display_names": tree.display_names,
        "attributes": tree.attributes,
    }
    write_text(path, json.dumps(content, separators=(",", ":")) + "\n")


def is_saved_tree(prefix: bytes) -> bool:
    """Return whether a file that starts with `prefix` is a saved tree."""
    return prefix.lstrip().startswith(b"{") and FORMAT.encode() in prefix


def parse_document(data: bytes, path: str) -> dict[str, Any]:
    """Return the JSON object in `data`, migrated to the current version. Errors name `path`."""
    try:
        content = json.loads(data)
    except ValueError, RecursionError:
        content = None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise ValueError(f"{path} is not a saved tree, or it is truncated")
    if content.get("version") not in (1, VERSION):
        raise ValueError(
            f"{path} has format version {content.get('version')!r}, and this structent reads "
            f"versions 1 to {VERSION}: upgrade structent"
        )
    return content | _VERSION_1_DEFAULTS if content["version"] == 1 else content


def decode_tree(content: dict[str, Any]) -> SavedTree:
    """Convert the values in `content` to arrays. A wrong type raises one of `CONTENT_ERRORS`."""
    names, inflow = content["vertices"], content["edge_inflow"]
    vertices = range(names) if isinstance(names, int) else tuple(decode_names(names))
    volume, saved_bits = (
        np.array(content["volume"], np.float64),
        content["description_length_saved"],
    )
    return SavedTree(
        vertices,
        np.array(content["parent"]),
        volume,
        np.array(content["cut"], np.float64),
        volume[: len(vertices)] if inflow is None else np.array(inflow, np.float64),
        tuple((int(height), float(bits)) for height, bits in content["by_height"]),
        None if saved_bits is None else float(saved_bits),
        [
            (np.array(level["ids"], np.int64), int(np.int64(level["next_id"])))
            for level in content["community_ids"]
        ],
        content["display_names"],
        dict(content["attributes"].items()),
    )
