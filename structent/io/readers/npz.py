"""Reader for the files of `scipy.sparse.save_npz`. The vertices are 0 to n - 1."""

import io
import tokenize
import zipfile
from collections.abc import Hashable

from scipy import sparse

from structent.graph.adjacency import check_matrix, list_matrix_edges
from structent.graph.edge_list import EdgeList
from structent.graph.weights import check_weight_exists


def read_npz(data: bytes, weight: Hashable | None) -> EdgeList:
    """Read the sparse matrix in `data`. Nothing is unpickled."""
    check_weight_exists(weight, [])
    if "format.npy" not in zipfile.ZipFile(io.BytesIO(data)).namelist():
        raise ValueError("the file holds arrays, but not a matrix from scipy.sparse.save_npz")
    try:
        matrix = sparse.load_npz(io.BytesIO(data))
        check_matrix(matrix)
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        MemoryError,  # an array's header declares more values than the file holds
        SyntaxError,
        TypeError,
        tokenize.TokenError,
    ) as error:
        raise ValueError(f"the file is not a matrix from scipy.sparse.save_npz: {error}") from None
    return list_matrix_edges(matrix, weight is not None)
