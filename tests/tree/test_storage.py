"""Saving and loading trees."""

import datetime
import json
import pickle
import uuid
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import structent as se

SAMPLES = Path(__file__).parent.parent / "samples"
NAMES = [
    *["007", "", "é\n\ud800", 7, 10**30, True, 0.1, float("inf"), b"\xff", (2, ("a", None))],
    *[frozenset({1, "b"}), Decimal("2.50"), Fraction(1, 3), uuid.UUID(int=5)],
    *[datetime.date(2020, 1, 2), datetime.datetime(2020, 1, 2, 3, 4), datetime.time(3, 4)],
    *[datetime.timedelta(-1, 2, 3), np.int32(9), np.str_("x"), np.float32(3.5)],
    *[np.datetime64("2021-05-06T07", "h"), np.timedelta64(11, "ms")],
    *[pd.Timestamp("2022-01-02 03:04:05.123456789"), pd.Timestamp("2022-07-01", tz="Europe/Oslo")],
    *[pd.Timestamp("2022-07-02T00:00+05:30"), pd.Timedelta(5, "ns"), pd.Period("2020Q3")],
    pd.Interval(0.5, 2.0, "left"),
]


def save_and_load(tree, directory):
    tree.save(directory / "tree.json")
    return se.EncodingTree.load(directory / "tree.json")


def test_names_keep_their_values_and_types(tmp_path):
    graph = nx.Graph()
    graph.add_edges_from((NAMES[index - 1], name) for index, name in enumerate(NAMES))
    for tree in (se.optimize(graph, 3), se.optimize(np.ones((3, 3))), se.optimize([])):
        loaded = save_and_load(tree, tmp_path)
        assert loaded == tree
        assert loaded.entropy == tree.entropy
        assert list(map(type, loaded.vertices)) == list(map(type, tree.vertices))
        for name, expected in zip(loaded.vertices, tree.vertices, strict=True):
            if not isinstance(expected, frozenset):  # whose order depends on the hash seed
                assert str(name) == str(expected)


def test_timestamp_columns_of_an_edge_table_can_be_saved(tmp_path):
    days = pd.date_range("2024-03-29", periods=5, tz="Europe/Paris")
    edges = pd.DataFrame({"source": days[:-1], "target": days[1:]})
    tree = se.optimize(edges, directed=False)
    assert se.entropy(edges, save_and_load(tree, tmp_path), directed=False) == tree.entropy


@pytest.mark.parametrize("method", ["save", "pickle"])
def test_every_field_but_the_flow_survives(tmp_path, method):
    graph = nx.gnp_random_graph(30, 0.08, seed=1, directed=True)
    start = se.encode(graph, np.arange(30) // 3)
    nodes = {v: {"name": f"n{v}", "parity": v % 2, "score": v / 7} for v in range(1, 30)}
    tree = se.optimize(graph, 3, init=start, nodes=nodes)
    tree = se.EncodingTree(replace(tree.data, description_length_saved=12.5))
    copy = save_and_load(tree, tmp_path) if method == "save" else pickle.loads(pickle.dumps(tree))
    assert tree.data.flow is not None
    assert copy.data.flow is None
    assert copy.to_dataframe().equals(tree.to_dataframe())
    assert copy.outline() == tree.outline()
    assert copy.description_length_saved == 12.5
    assert copy.entropy_by_height == tree.entropy_by_height
    assert np.array_equal(copy.data.edge_inflow, tree.data.edge_inflow)
    next_ids = [[level.next_id for level in each.data.community_ids] for each in (copy, tree)]
    assert next_ids[0] == next_ids[1] != []


def test_version_1_sample_loads():
    tree = se.EncodingTree.load(SAMPLES / "tree-v1.json")
    assert tree.vertices == ("007", 7, (1, "a"), 2.5)
    assert tree.communities() == [{"007", 7}, {(1, "a"), 2.5}]
    assert (tree.entropy, tree.entropy_by_height) == (1.5, {1: 2.0, 2: 1.5})
    assert tree.get_community_ids().tolist() == [0, 0, 1, 1]
    assert tree.description_length_saved is None


def test_version_2_sample_loads():
    tree = se.EncodingTree.load(SAMPLES / "tree-v2.json")
    assert tree.vertices == ("a", "b", 3, pd.Timestamp("2024-01-02", tz="Europe/Oslo"))
    assert tree.parent.tolist() == [4, 4, 5, 5, 6, 6, 7, -1]
    assert [tree.get_community_ids(depth).tolist() for depth in (1, 2)] == [[2] * 4, [5, 5, 1, 1]]
    assert [level.next_id for level in tree.data.community_ids] == [3, 6]
    assert tree.top_vertices(2, 1) == [["b"], [3]]
    assert tree.description_length_saved == 1.5
    assert tree.data.vertex_table == (["A", "B", "C", "D"], {"team": ["x", "x", None, "y"]})


def test_failed_save_keeps_the_existing_file(tmp_path, monkeypatch):
    path = tmp_path / "tree"
    path.write_text("old")
    with pytest.raises(TypeError, match="cannot save vertex"):
        se.optimize([(object(), 1)], directed=True).save(path)

    def raise_disk_full(_):
        raise OSError("no space left")

    monkeypatch.setattr("os.fsync", raise_disk_full)
    with pytest.raises(OSError, match="no space"):
        se.optimize(nx.path_graph(3)).save(path)
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 99}, "format version 99"),
        ({"format": "other"}, "not a saved tree"),
        ({"parent": [4, 4, 5, 5, 5, 4, 7, -1]}, "has no child"),
        ({"parent": [5, 5, 4, 4, 6, 6, 7, -1]}, "canonical order"),
        ({"volume": [0.5] * 8}, "not the sum"),
        ({"cut": [0.1]}, "cut must have 8 values"),
        ({"edge_inflow": [-1] * 4}, "edge_inflow must have 4 values"),
        ({"vertices": 10**15}, "corrupt"),
        ({"vertices": ["a", "a", "b", "c"]}, "same name"),
        ({"vertices": [{"eval": "1"}, "a", "b", "c"]}, "corrupt"),
        ({"vertices": [{"numpy": ["O", 1]}, "a", "b", "c"]}, "cannot have dtype"),
        ({"vertices": [{"Timestamp": ["2020", "s", "No/Zone"]}, "a", "b", "c"]}, "corrupt"),
        ({"community_ids": [{"ids": [4], "next_id": 4}]}, "1 distinct ids below 4"),
        ({"community_ids": [{"ids": [0, 1], "next_id": 4}]}, "1 distinct ids"),
        ({"display_names": ["a"]}, "one scalar per vertex"),
        ({"attributes": {"x": [[], 1, 2, 3]}}, "one scalar per vertex"),
        ({"description_length_saved": "many"}, "corrupt"),
    ],
)
def test_corrupt_file_is_refused(tmp_path, change, message):
    content = json.loads((SAMPLES / "tree-v2.json").read_text()) | change
    (tmp_path / "tree").write_text(json.dumps(content))
    with pytest.raises(ValueError, match=message):
        se.EncodingTree.load(tmp_path / "tree")


@pytest.mark.parametrize(
    "content", [pickle.dumps(print), b"[" * 10**5, b'{"format": "struc'], ids=len
)
def test_other_file_is_refused(tmp_path, content):
    (tmp_path / "tree").write_bytes(content)
    with pytest.raises(ValueError, match="not a saved tree"):
        se.EncodingTree.load(tmp_path / "tree")
