"""Adjacency matrices in delimited text, Matrix Market and `.npz` files."""

import io

import numpy as np
import pytest
import scipy.io
from pytest import approx
from scipy import sparse

import structent as se
from tests.io.helpers import list_edges, read_content, read_triples, shorten_id

EDGES = [("a", "b", 2), ("b", "c", 3), ("c", "a", 1.5)]


@pytest.mark.parametrize(
    "text",
    [
        ",a,b,c\na,0,2,0\nb,0,0,3\nc,1.5,0,0\n",
        ",c,a,b\na,0,0,2\nb,3,0,0\nc,0,1.5,0\n",
        "name,a,b,c\na,,2,\nb,,,3\nc,1.5,,\n",
        "Flows;;;\n;a;b;c\na;0;2;0\nb;0;0;3\nc;1,5;0;0\n;;;\n",
        "\ta\tb\tc\na\t0\t2\t0\nb\t0\t0\t3\nc\t1.5\t0\t0\n",
        '"a" "b" "c"\n"a" 0 2 0\n"b" 0 0 3\n"c" 1.5 0 0\n',
        "# flows\na,b,c,\n0,2,0,\n0,0,3,\n1.5,0,0,\n",
    ],
    ids=shorten_id,
)
def test_labelled_text_matrices(text):
    graph = read_content(text, None)
    assert (graph.vertices, graph.directed, list_edges(graph)) == (("a", "b", "c"), True, EDGES)
    assert read_content(text, weight=None).weight.tolist() == [1, 1, 1]


@pytest.mark.parametrize("size", [4, 9, 250])
@pytest.mark.parametrize("header", ["", "numbered", "V"])
def test_text_matrices_without_row_labels(size, header):
    matrix = np.random.default_rng(0).random((size, size)).round(4)
    names = [f"{header.removeprefix('numbered')}{index}" for index in range(size)]
    np.savetxt(
        text := io.StringIO(), matrix, "%.4f", header=" ".join(names) * bool(header), comments=""
    )
    graph = read_content(text.getvalue())
    assert list(map(str, graph.vertices)) == names
    assert (sparse.coo_array((graph.weight, (graph.source, graph.target))) == matrix).all()


def test_labels_that_are_also_usual_headers():
    text = ",u,v,w\nu,0,1,0\nv,0,0,2\nw,0,0,0\n"
    assert read_triples(text) == [("u", "v", 1), ("v", "w", 2)]


def test_numbered_labels_from_pandas():
    assert read_triples(",0,1\n0,0.0,5.0\n1,5.0,0.0\n") == [("0", "1", 5), ("1", "0", 5)]
    edges = read_triples(",0,1,2\n0,0,1,4\n1,1,2,5\n2,2,0,6\n")
    assert edges == [("0", "1", 4), ("1", "2", 5), ("2", "0", 6)]


def test_a_rectangular_matrix_is_a_bipartite_graph_on_request():
    edges = read_triples(",x,y,z\na,0,1,0\nx,2,0,0\n", format="matrix", bipartite=True)
    assert edges == [("left:a", "right:y", 1), ("left:x", "right:x", 2)]


def format_coordinates(field, value, symmetry="general"):
    return f"%%MatrixMarket matrix coordinate {field} {symmetry}\n2 2 1\n2 1 {value}\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (format_coordinates("real", "+1.5e+0"), 1.5),
        (format_coordinates("real", ".5  ").rstrip("\n"), 0.5),
        (format_coordinates("integer", "1e3"), 1000),
        (format_coordinates("real", "2")[1:], 2),
        (format_coordinates("pattern", ""), 1),
        (format_coordinates("real", "2").replace("\n", "\n\n"), 2),
    ],
)
def test_matrix_market_notations(text, expected):
    assert read_triples(text, None) == [(1, 0, expected)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",a,b,c\na,0,1,1\nb,1,0,1\n", "label 'c' for a row or a column, but not both"),
        (",a,b,c\na,0,1,1\nb,1,0,1\nc,1,1", "line 4 has 2 entries of the matrix, not 3"),
        (",a,b,c\na,0,n/a,1\nb,1,0,1\nc,1,1,0", "line 2: the weight 'n/a' is not a number"),
        (",a,b\na,0,nan\nb,1,0\n", "line 2 has a NaN entry.*nan_to_num"),
        (",a,b\na,0,1\nb,-1,0\n", "line 3: the weight '-1' is not a finite"),
        ("0 1 0 1 0 1 0 1 0 1\n" * 9, r"must be square, not of shape \(9, 10\)"),
        ("1 2 3 9\n2 3 1 9\n3 4 1 9\n4 1 1 9\n", "may be an adjacency matrix or an edge list"),
        (format_coordinates("real", "1.2.3"), "line 3 is not one coordinate real entry"),
        (format_coordinates("real", "1 7"), "line 3 is not one"),
        (format_coordinates("real", "1,5"), "line 3 is not one"),
        (format_coordinates("real", "NaN"), "replace NaN with 0"),
        (format_coordinates("pattern", "7"), "line 3 is not one coordinate pattern entry"),
        (format_coordinates("complex", "1 1"), "real, integer or pattern"),
        (format_coordinates("real", "1", "skew-symmetric"), "has weight -1"),
        (format_coordinates("real", "1") + "1 2 1\n", "implies 1 entries, but the file has 2"),
        ("%%MatrixMarket matrix array real symmetric\n2 2\n0\n1\n", "implies 3 entries"),
        ("%%MatrixMarket matrix coordinate pattern general\n2 1\n1 2\n", "line 2 must be the size"),
        ("%%MatrixMarket matrix coordinate pattern symmetric\n2 2 2\n2 1\n1 2\n", "both stored"),
        ("%%MatrixMarket matrix coordinate real general\n%\n2 2 1\n1 3 1\n", "Line 4"),
        ("%%MatrixMarket matrix coordinate real general\n2 2 900000000\n", "the file has 0"),
        ("%%MatrixMarket matrix coordinate real general\n2 3 1\n1 3 1\n", "square"),
    ],
    ids=shorten_id,
)
def test_invalid_matrices_raise_with_their_cause(text, message):
    with pytest.raises(ValueError, match=message):
        read_content(text)


@pytest.mark.parametrize("symmetric", [False, True])
def test_matrix_files_equal_the_matrix(tmp_path, symmetric):
    dense = np.array([[1, 2, 0, 0], [0, 0, 3, 0], [4, 0, 0, 0], [0, 0, 0, 0.0]])
    matrix = sparse.csr_array(dense + dense.T if symmetric else dense)
    scipy.io.mmwrite(tmp_path / "sparse.mtx", matrix)
    scipy.io.mmwrite(tmp_path / "dense.mtx", matrix.toarray())
    sparse.save_npz(tmp_path / "matrix.npz", matrix)
    assert se.read_graph(tmp_path / "sparse.mtx").directed is not symmetric
    for path in tmp_path.iterdir():
        assert se.flow(path).stationary == approx(se.flow(matrix).stationary)
        with pytest.raises(ValueError, match="weight='typo'"):
            se.read_graph(path, weight="typo")


@pytest.mark.parametrize(
    ("indptr", "indices", "message"),
    [([0, 900, 0], [], "indptr"), ([0, 2, 1], [1], "indptr"), ([0, 1, 1], [7], "out of range")],
)
def test_npz_indices_are_validated(indptr, indices, message):
    arrays = {"indptr": indptr, "indices": np.array(indices, int), "data": np.ones(len(indices))}
    np.savez(file := io.BytesIO(), format=b"csr", shape=(2, 2), **arrays)
    with pytest.raises(ValueError, match=message):
        read_content(file.getvalue())


def test_an_npz_file_is_never_unpickled():
    np.savez(file := io.BytesIO(), format=np.array([print], object))
    with pytest.raises(ValueError, match="allow_pickle"):
        read_content(file.getvalue())
