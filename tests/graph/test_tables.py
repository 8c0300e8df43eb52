"""pandas and Arrow tables, as edge tables and as adjacency matrices."""

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pytest import approx

import structent as se
from structent.graph.headers import WEIGHT_NAMES
from tests.io.helpers import list_edges

EDGES = [("b", "a", 2), ("a", "c", 1), ("c", "b", 3), ("c", "d", 1)]
TABLE = pd.DataFrame(EDGES, columns=["source", "target", "weight"])
EVENTS = TABLE.loc[TABLE.index.repeat(TABLE.weight), ["source", "target"]]


def convert_edges(table, **options):
    return list_edges(se.read_graph(table, directed=True, **options))


def cast_endpoints(arrow_type):
    columns = {name: pa.array(TABLE[name].tolist(), arrow_type) for name in ("source", "target")}
    return pa.table({**columns, "weight": TABLE.weight})


@pytest.mark.parametrize(
    "table",
    [
        pa.table(TABLE),
        pa.record_batch(TABLE),
        cast_endpoints(pa.string_view()),
        cast_endpoints(pa.dictionary(pa.int8(), pa.string())),
        cast_endpoints(pa.string_view()).to_pandas(types_mapper=pd.ArrowDtype),
        TABLE.convert_dtypes(dtype_backend="pyarrow"),
        TABLE.astype({"source": "category", "target": object}),
        TABLE.set_index(["source", "target"]),
        EVENTS.groupby(["source", "target"], as_index=False, sort=False).size(),
        TABLE.assign(id=[5, 9, 2, 4], score=0.5),
    ],
)
def test_column_types_give_the_same_edges(table):
    assert convert_edges(table) == EDGES
    assert se.flow(table, directed=True).vertices == ("b", "a", "c", "d")


@pytest.mark.parametrize("name", [*WEIGHT_NAMES, "Weight", "edge_count"])
def test_a_table_and_its_graph_have_the_same_weights(name):
    table = TABLE.rename(columns={"weight": name})
    graph = nx.from_pandas_edgelist(table, edge_attr=True)
    expected = se.entropy(EDGES, directed=False)
    assert expected != approx(se.entropy(EDGES, directed=False, weight=None))
    for G in (table, graph, graph.edges(data=True)):
        assert se.entropy(G, directed=False) == approx(expected)


@pytest.mark.parametrize("values", [[1, 2, 3, 4], [0.5, np.nan, 1, 1], ["1", "2", "3", "4"]])
@pytest.mark.parametrize("convert", [pd.DataFrame, pa.table])
def test_an_unknown_numeric_column_is_ambiguous(values, convert):
    table = convert(TABLE[["source", "target"]].assign(score=values))
    with pytest.raises(ValueError, match="pass weight='score', or weight=None"):
        se.entropy(table, directed=True)
    assert [weight for *_, weight in convert_edges(table, weight=None)] == [1] * 4


def test_ids_times_and_text_are_not_weights():
    table = TABLE[["source", "target"]].assign(
        edge_id=[4, 2, 7, 1],
        year=3,
        since=[2001, 2002, 2003, 2004],
        sent=pd.date_range("2020", periods=4),
        note="x",
        empty=None,
    )
    assert (
        se.read_graph(table, True).weighted_by
        is se.read_graph(pa.table(table), True).weighted_by
        is None
    )


@pytest.mark.parametrize("dtype", ["int64", "Int32", "category", object, "int64[pyarrow]"])
def test_integer_names_stay_python_integers(dtype):
    table = pd.DataFrame({"source": [1, 2], "target": [2, 1]}).astype(dtype)
    assert repr(se.flow(table).vertices) == "(1, 2)"


def test_large_integers_are_not_rounded():
    table = pd.DataFrame({"u": np.array([2**63 + 1, 2**63 + 2], np.uint64), "v": [-1, -1]})
    assert se.flow(table, directed=True).vertices == (2**63 + 1, -1, 2**63 + 2)


@pytest.mark.parametrize("convert", [pd.DataFrame, pa.table])
def test_an_integer_and_its_text_are_one_vertex(convert):
    table = convert({"source": [1, 2, 3], "target": ["2", "1", "x"]})
    assert convert_edges(table) == [("1", "2", 1), ("2", "1", 1), ("3", "x", 1)]
    assert convert_edges(convert({"source": [1], "target": ["x"]})) == [(1, "x", 1)]


def test_read_graph_options_apply_to_a_table():
    table = pd.DataFrame({"note": "x", "order": [1, 1], "item": [1, 2]})
    with pytest.raises(ValueError, match=r"source and target\. Pass these arguments to read_graph"):
        se.entropy(table, directed=False)
    edges = convert_edges(table, source="order", target="item", bipartite=True)
    assert edges == [("left:1", "right:1", 1), ("left:1", "right:2", 1)]


def test_a_type_column_declares_the_direction():
    assert se.entropy(TABLE.assign(Type="Undirected")) == se.entropy(TABLE, directed=False)


@pytest.mark.parametrize("names", ["ab", "uvw", "abcde", [0, 1, 2], [7, 5, 3, 1], range(12)])
def test_an_adjacency_matrix_is_read_by_its_labels(names):
    labels = list(names)
    values = np.random.default_rng(0).integers(1, 9, (len(labels), len(labels)))
    matrix = pd.DataFrame(values, labels, labels).iloc[:, ::-1]
    expected = se.flow(values).stationary
    for table in (matrix, matrix.rename(columns=str), matrix.reset_index()):
        flow = se.flow(table)
        assert (list(flow.vertices), flow.stationary) == (labels, approx(expected))


def test_a_crosstab_has_the_vertices_of_both_axes():
    assert sorted(convert_edges(pd.crosstab(EVENTS.source.array, EVENTS.target.array))) == sorted(
        EDGES
    )
    with pytest.raises(ValueError, match=r"has weight nan.*fillna\(0\)"):
        se.entropy(TABLE.pivot(index="source", columns="target", values="weight"))


def test_square_tables_without_labels():
    ring = np.roll(np.eye(5), 1, axis=1)
    assert convert_edges(pd.DataFrame(ring, columns=list("abcde")))[0] == ("e", "a", 1)
    assert se.entropy(pd.DataFrame(ring)) == se.entropy(ring)
    triangle = [(0, 1, 1), (1, 2, 2), (2, 0, 3)]
    assert convert_edges(pd.DataFrame(triangle)) == triangle
    ambiguous = pd.DataFrame([[0, 2, 0], [0, 0, 4], [3, 0, 0]])
    with pytest.raises(ValueError, match="format='matrix' or format='edges'"):
        se.entropy(ambiguous)
    assert se.read_graph(ambiguous, format="matrix").weight.sum() == 9


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame({"source": ["a", None], "target": ["b", "c"]}), "row 1 .* no source"),
        (pa.table({"source": [1.0, np.nan], "target": [1.0, 2.0]}), "row 1 .* no source"),
        (pa.table({"u": [1], "v": [2], "w": pa.array([None], pa.int8())}), "has weight nan"),
        (pd.DataFrame({"a": [1], "b": [2], "c": [3]}), "cannot identify the source and target"),
        (pd.DataFrame([(1, 2, 1.7e9), (2, 3, 1.8e9)]), "looks like timestamps"),
        (pd.DataFrame(np.ones((3, 3)), list("aab"), list("aab")), "two rows .* labelled 'a'"),
    ],
)
def test_invalid_tables_raise_with_their_cause(table, message):
    with pytest.raises(ValueError, match=message):
        se.entropy(table, directed=True)
