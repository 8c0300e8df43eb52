"""Reader for Cytoscape's simple interaction format (SIF)."""

from collections.abc import Hashable

import numpy as np
import pyarrow as pa

from structent.graph.edge_list import EdgeList, build_edge_list
from structent.graph.tables import sample_column
from structent.graph.weights import choose_weight_name
from structent.io.readers.numbers import parse_weights
from structent.io.readers.tokens import split_tokens


def read_sif(text: str, weight: Hashable | None) -> EdgeList:
    """Read lines of `source interaction target...`, or of one isolated vertex.

    As in Cytoscape, the delimiter is a tab if `text` contains one, and white space otherwise.
    """
    values, line, position = split_tokens(text, "\t" if "\t" in text else None)
    if not len(values):
        raise ValueError("the file has no edges")
    is_incomplete = np.bincount(line) == 2
    if is_incomplete.any():
        raise ValueError(
            f"line {is_incomplete.argmax() + 1} has a source and an interaction, but no target"
        )
    is_name = position != 1
    encoded = values.filter(is_name).dictionary_encode()
    vertex_indices = np.zeros(len(values), np.int32)
    vertex_indices[is_name] = encoded.indices.to_numpy()
    targets = np.flatnonzero(position >= 2)
    sources = targets - position[targets]

    interactions = pa.chunked_array([values.take(sources + 1)])
    name = choose_weight_name(["interaction"], weight, lambda _: sample_column(interactions))
    weights = None
    if name is not None:
        weights = parse_weights(interactions, lambda edge: line[targets[edge]] + 1, "\t", ".")
    vertices = tuple(encoded.dictionary.to_pylist())
    return build_edge_list(
        vertices, vertex_indices[sources], vertex_indices[targets], weights, None, name
    )
