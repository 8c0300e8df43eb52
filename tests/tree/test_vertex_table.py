"""Display names and attributes from `nodes=`."""

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import structent as se

GRAPH = nx.path_graph(["007", "7", "c", "d", "e", "f"])
TREE = se.encode(GRAPH, [0, 0, 0, 1, 1, 1])
COLUMNS = {
    "team": ["y", "x", "x", "y", None, "z"],
    "code": ["c", "007", "7", "d", "e", "unknown"],
    "Name": ["Cy", "Ann", "Bob", None, "Eve", "Zed"],
    "age": [30, 41, -2, None, 30, 9],
}
TABLE = pd.DataFrame(COLUMNS)


@pytest.mark.parametrize("form", ["pandas", "index", "arrow", "mapping", "csv", "parquet"])
def test_every_form_of_table_gives_the_same_columns(tmp_path, form):
    rows = TABLE.astype({"age": "Int64"})
    rows.to_csv(tmp_path / "nodes.csv", sep=";", index=False, encoding="utf-8-sig")
    rows.to_parquet(tmp_path / "nodes.parquet")
    nodes = {
        "pandas": TABLE,
        "index": TABLE.set_index("code"),
        "arrow": pa.table(COLUMNS),
        "mapping": TABLE.set_index("code").to_dict("index"),
    }.get(form, tmp_path / f"nodes.{form}")
    assert se.optimize(GRAPH, nodes=nodes).data.vertex_table == (
        ["Ann", "Bob", "Cy", "d", "Eve", "f"],
        {"team": ["x", "x", "y", "y", None, None], "age": [41, -2, 30, None, 30, None]},
    )


def test_outline_and_tables_show_names_and_commonest_values():
    tree = TREE.attach_nodes(TABLE.drop(columns="age"))
    assert tree.outline().splitlines() == [
        " 50.0% [0] 3 vertices: Bob, Cy, Ann",
        "       team: x 67%, y 33%",
        " 50.0% [1] 3 vertices: d, Eve, f",
        "       team: y 33%",
    ]
    communities = tree.describe_communities()
    assert communities["top_vertices"].tolist() == ["Bob, Cy, Ann", "d, Eve, f"]
    assert communities["team"].tolist() == ["x", "y"]
    assert communities["team_share"].tolist() == [2 / 3, 1 / 3]
    assert list(tree.to_dataframe()) == ["vertex", "level_1", "volume", "name", "team"]
    assert tree.top_vertices(count=1) == [["7"], ["d"]]


def test_mapping_series_and_name_column_give_display_names():
    for nodes, name_column in (
        ({"7": "Bob"}, None),
        (pd.Series({"7": "Bob"}), None),
        (pd.DataFrame({"id": ["7"], "city": ["Bob"]}), "city"),
    ):
        names = TREE.attach_nodes(nodes, name_column).to_dataframe()["name"]
        assert names.tolist() == ["007", "Bob", "c", "d", "e", "f"]


def test_networkx_node_attributes_and_class_labels_are_attributes():
    graph = nx.karate_club_graph()
    nx.set_node_attributes(graph, dict(graph.nodes(data="club")), "label")
    table = se.optimize(graph, n_communities=2, nodes=graph.nodes).describe_communities()
    assert table["club"].tolist() == table["label"].tolist() == ["Mr. Hi", "Officer"]


def test_integer_keys_match_text_vertices_and_the_reverse():
    for vertices, keys in ((["2", "1"], [1, 2]), ([2, 1], ["1", "2"])):
        nodes = pd.DataFrame({"id": keys, "name": ["one", "two"]})
        tree = se.optimize(nx.path_graph(vertices), nodes=nodes)
        assert tree.to_dataframe()["name"].tolist() == ["two", "one"]


def test_rows_of_a_matrix_table_are_positional_without_a_complete_key():
    nodes = pd.DataFrame({"rank": [2, 1, 7], "name": list("abc")})
    table = se.optimize(np.ones((3, 3)), nodes=nodes).to_dataframe()
    assert table[["name", "rank"]].equals(nodes[["name", "rank"]])


def test_names_follow_init_and_encode_to_a_changed_graph():
    named = TREE.attach_nodes(TABLE)
    changed = nx.path_graph(["new", "c", "7"])
    assert se.optimize(changed, init=named).to_dataframe()["name"].tolist() == ["new", "Cy", "Bob"]
    assert se.encode(GRAPH, named).outline() == named.outline()


def test_attribute_headers_cannot_replace_computed_columns():
    nodes = pd.DataFrame({"id": ["c"], "volume": [5], "level_2": [1]})
    table = TREE.attach_nodes(nodes).to_dataframe()
    assert list(table) == ["vertex", "level_1", "volume", "node_volume", "node_level_2"]


@pytest.mark.parametrize(
    ("nodes", "name_column", "error", "message"),
    [
        (pd.DataFrame({"id": ["p", "q"]}), None, ValueError, "nodes names no vertex"),
        (pd.DataFrame({"id": ["c", "c"], "x": [1, 2]}), None, ValueError, "row for vertex 'c'"),
        (TABLE, "city", ValueError, "name_column='city', but"),
        (["a", "b"], None, TypeError, "nodes must be a table"),
    ],
)
def test_invalid_table_is_refused(nodes, name_column, error, message):
    with pytest.raises(error, match=message):
        TREE.attach_nodes(nodes, name_column)
