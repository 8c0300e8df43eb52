"""The attribute dictionaries that `networkx.write_edgelist` writes after each edge."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MAX_ATTRIBUTE_NAMES = 100


def split_attribute_dicts(text: str, opening: str) -> tuple[str, Any]:
    """Cut each line of `text` at `opening`, which is a delimiter and a brace.

    Returns the text before the cuts, and an Arrow array of the rest of each line.
    """
    lines = pc.split_pattern(pa.array([text[:-1]], pa.large_string()), "\n").flatten()
    edges, dictionaries = _partition_strings(lines, opening)
    joined = pc.binary_join(
        pa.LargeListArray.from_arrays([0, len(edges)], edges), pa.scalar("\n", pa.large_string())
    )
    return joined[0].as_py() + "\n", dictionaries.fill_null("}")


def parse_attribute_dicts(dictionaries: Any, get_line: Callable[[int], int]) -> dict[str, Any]:
    """Return a text column for each key of `dictionaries`, with null where a row lacks the key.

    `dictionaries` are from `split_attribute_dicts`, and `get_line` maps a row to its line number.
    """
    dictionaries = pc.ascii_rtrim(dictionaries.combine_chunks(), " \t")
    is_closed = pc.ends_with(dictionaries, "}").to_numpy(zero_copy_only=False)
    if not is_closed.all():
        line = get_line(int(is_closed.argmin()))
        raise ValueError(f"line {line} has an attribute dictionary without a closing brace")
    items = pc.split_pattern(pc.ascii_trim(dictionaries, "'}"), ", '")
    keys, values = _partition_strings(items.flatten(), "': ")
    is_item = values.is_valid()
    keys = keys.filter(is_item).dictionary_encode()
    if len(keys.dictionary) > MAX_ATTRIBUTE_NAMES:
        raise ValueError(
            f"the edges have {len(keys.dictionary):,} attributes, and the limit is "
            f"{MAX_ATTRIBUTE_NAMES}"
        )
    rows = pc.list_parent_indices(items).filter(is_item).to_numpy()
    values = pc.ascii_trim(values.filter(is_item), "'")
    if pc.starts_with(values, "np.").true_count:  # the repr of a NumPy scalar
        values = pc.replace_substring_regex(values, r"^np\.\w+\(|\)$", "")
    columns = {}
    for key_index, key in enumerate(keys.dictionary.to_pylist()):
        item_indices = np.flatnonzero(keys.indices.to_numpy() == key_index)
        indices = np.full(len(dictionaries), -1)
        indices[rows[item_indices]] = item_indices
        columns[key] = pa.chunked_array([values.take(pa.array(indices, mask=indices < 0))])
    return columns


def _partition_strings(strings: Any, separator: str) -> tuple[Any, Any]:
    """Return the text before and after the first `separator` in each of `strings`, or null."""
    parts = pc.split_pattern(strings, separator, max_splits=1)
    offsets = parts.offsets.to_numpy()
    after = pa.array(offsets[:-1] + 1, mask=np.diff(offsets) < 2)
    return parts.values.take(offsets[:-1]), parts.values.take(after)
