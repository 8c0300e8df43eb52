"""GML, GraphML, GEXF, Pajek, node-link JSON and SIF."""

import json
import tracemalloc

import networkx as nx
import pytest

from tests.io.helpers import list_edges, read_content, read_triples, shorten_id

PAJEK_VERTICES = '*vertices 3\n1 "a" 0.1 0.2\n2 b\n3 "c"\n'
GEXF = """<gexf xmlns="http://gexf.net/1.3"><graph mode="dynamic">
<attributes class="edge"><attribute id="0" title="Weight"/></attributes>
<nodes><node id="0" label="a" start="1"/><node id="1" label="b"/></nodes>
<edges><edge source="0" target="1" type="mutual" weight="2"/>{}</edges></graph></gexf>""".format


def format_gexf_weights(*weights):
    values = "".join(f'<attvalue for="0" value="{weight}"/>' for weight in weights)
    return GEXF(f'<edge source="1" target="1"><attvalues>{values}</attvalues></edge>')


@pytest.mark.parametrize(
    ("text", "directed", "expected"),
    [
        (
            PAJEK_VERTICES + "\n*Arcs\n\n1 2 3\n# note\n*Edges\n2 3\n",
            True,
            [("a", "b", 3), ("b", "c", 1), ("c", "b", 1)],
        ),
        (
            PAJEK_VERTICES + "*Arcslist\n2 1 3\n1\n*Arcs\n3 1 5\n",
            True,
            [("b", "a", 1), ("b", "c", 1), ("c", "a", 5)],
        ),
        (
            PAJEK_VERTICES + '*Edges\n1 2 c Blue\n2 3 4 [1-*]\n3 1 [2] l "x y"\n',
            False,
            [("a", "b", 1), ("b", "c", 4), ("c", "a", 1)],
        ),
        (PAJEK_VERTICES + "*Matrix\n0 2 0\n0 0 0\n0 0 3\n", True, [("a", "b", 2), ("c", "c", 3)]),
        ("*Vertices 3 1\n*Matrix\n1 2\n", False, [("1", "2", 1), ("1", "3", 2)]),
        (
            '% x\n*Network n\n*Vertices 3\n*Arcs :1 "likes"\n1 2 3\n*Arcs\n2: 2 3 4\n'
            "*Partition p\n*Vertices 3\n1\n1\n2\n",
            True,
            [("1", "2", 3), ("2", "3", 4)],
        ),
        (
            'Creator "x"\ngraph [ # note\n node [ id a graphics [ w 3 ] ] node [ id b ]\n'
            "edge [ source a target b value .5 ] ]",
            False,
            [("a", "b", 0.5)],
        ),
        (
            "graph [ directed 1 node [ id 0 ] node [ id 1 ] edge [ source 0 target 0 ]\n"
            "edge [ source 0 target 1 weight 1.E-05 directed 0 ] ]",
            True,
            [("0", "0", 1), ("0", "1", 1e-5), ("1", "0", 1e-5)],
        ),
        (
            """<graphml><key id="weight"><default>4</default></key>
            <graph edgedefault="directed"><node id="a"/>
              <node id="g"><graph edgedefault="undirected">
                <node id="b"/><node id="c"/><edge source="b" target="c"/></graph></node>
              <edge id="e" source="a" target="b"><data key="weight">0x1.8p+0</data></edge>
              <edge id="e" source="a" target="b"/><edge source="a" target="a" directed="false"/>
            </graph></graphml>""",
            True,
            [("a", "b", 1.5), ("a", "b", 4), ("a", "a", 4), ("b", "c", 4), ("c", "b", 4)],
        ),
        (GEXF(""), False, [("a", "b", 2)]),
        (GEXF("").replace('"a"', '"graphml parser"'), False, [("graphml parser", "b", 2)]),
        (
            GEXF('<edge source="0" target="1" type="directed"/>'),
            True,
            [("a", "b", 2), ("a", "b", 1), ("b", "a", 2)],
        ),
        (format_gexf_weights(7, 7), False, [("a", "b", 2), ("b", "b", 7)]),
    ],
    ids=shorten_id,
)
def test_declared_edges_and_directions(text, directed, expected):
    graph = read_content(text, None)
    assert (graph.directed, list_edges(graph)) == (directed, expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("graph [ node [ id 1 ]\n edge [ source 1 target 2 ] ]", "node '2', which is not declared"),
        ("graph [ node [ id 1 ] node [ id 1 ] ]", "two nodes have the id '1'"),
        ("graph [ node [ id 1 ] edge [ source 1 target 1 weight NaN ] ]", "has weight 'NaN'"),
        ("graph [ node [ id 1 ] edge [ source 1 target 1 weight 1 weight 2 ] ]", "weight '1, 2'"),
        ("graph [ node [ id 1 ] edge [ source 1 target 1 km 2 ] ]", "'km' may hold the weights"),
        ("graph [ node [ id 1 ] edge [ source 1 target 1 ]", "truncated"),
        ('graph [ node [ id 1 ]\n node [ label "a ] ]', "line 2 is not valid GML"),
        ("graph [ ] graph [ ]", "2 graphs"),
        ("*Vertices 2\n*Arcs\n1 2\n*Edges\n1 7\n", "line 5: '7' is not a vertex number"),
        ("*Vertices 2\n*Arcs\n1 2\n2", "line 4 has no target"),
        ("*Vertices 2\n*Arcs\n1 2 road\n", "line 3: the weight 'road' is not a number"),
        ("*Vertices 2\n*Matrix\n0 1\n1\n", "3 entries, not 2 by 2"),
        ('*Vertices 2\n1 "a"\n1 "b"\n', "line 3 must hold a new vertex number"),
        ("*Vertices 9000000000\n", "the limit is"),
        ('*Vertices\n1 "a"\n', "lacks the vertex count"),
        ("*Vertices 2\n*States\n1 2\n", r"line 2: \*states is not a section of edges"),
        ("*Vertices 2\n*Arcs\n1 2\n*Vertices 2\n", r"line 4: \*vertices is not a section"),
        ("*Network a\n*Vertices 1\n*Network b\n*Vertices 1\n", "2 networks"),
        ("<graphml><graph/><graph/></graphml>", "2 graphs"),
        ("<graphml><graph><hyperedge/></graph></graphml>", "hyperedges"),
        ('<graphml><graph><edge source="a"/></graph></graphml>', "no source or no target"),
        ('<graphml><graph><node id="a"><data key="k"/></node></graph></graphml>', "'k' is used"),
        ("<graphml><graph>", "not well formed"),
        (format_gexf_weights(1, 3), "has weight '1, then 3'"),
        ('{"format":"structent-tree","version":1}', "a saved tree"),
        ('{"a": ["b"]}', "not a node-link graph"),
        ('{"nodes": [{"id": "a"}], "links": [', "not well formed"),
        ('{"nodes": [{"id": "a"}], "links": [{"source": "a", "target": "b"}]}', "not declared"),
        pytest.param("*Vertices 1" + "\n*Arcs" * 10_000, "10,000 sections", id="many sections"),
        pytest.param('{"a":' + "[" * 1_000_000, "JSON", id="deep JSON"),
    ],
    ids=shorten_id,
)
def test_invalid_files_raise_with_their_cause(text, message):
    with pytest.raises(ValueError, match=message):
        read_content(text)


def test_infomap_sections_declare_no_direction():
    text = PAJEK_VERTICES + "*Bipartite 3\n1 3 2\n"
    assert read_triples(text, False) == [("a", "c", 2)]
    with pytest.raises(ValueError, match="pass directed="):
        read_content(text, None)


def test_pajek_edge_labels_are_ignored_without_weights():
    graph = read_content("*Vertices 2\n*Arcs\n1 2 road\n", weight=None)
    assert (list_edges(graph), graph.weighted_by) == ([("1", "2", 1)], None)


@pytest.mark.parametrize(
    ("template", "last_name"),
    [
        ("*Vertices {0}\n*Edges\n1 {0}\n", "10000000"),
        ("%%MatrixMarket matrix coordinate pattern symmetric\n{0} {0} 1\n{0} 1\n", 9_999_999),
    ],
)
@pytest.mark.parametrize("weight", ["weight", None])
def test_a_declared_isolated_vertex_takes_under_20_bytes(template, last_name, weight):
    read_content(template.format(2))  # so that imports are not counted
    tracemalloc.start()
    graph = read_content(template.format(10_000_000), None, weight=weight)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(graph.vertices), list_edges(graph)[0][1]) == (10_000_000, last_name)
    assert peak_bytes < 20 * 10_000_000


def test_gml_numbers_and_entities_from_networkx():
    edges = [("?a=1&copy=2", '&lt; "é"', 1e-5), ('&lt; "é"', "1. weight NaN ]", 2**40)]
    G = nx.DiGraph()
    G.add_weighted_edges_from(edges)
    assert read_triples("\n".join(nx.generate_gml(G))) == edges


def test_ids_are_the_names_if_a_label_is_missing():
    assert read_content("graph [ node [ id 4 label 5 ] node [ id 2 ] ]").vertices == ("4", "2")
    assert read_content('*Vertices 2\n1 "a"\n').vertices == ("1", "2")


def test_graphml_labels_from_yed():
    text = """<graphml xmlns:y="y"><key id="d" for="node" yfiles.type="nodegraphics"/><graph>
    <node id="n0"><data key="d"><y:ShapeNode><y:NodeLabel>Ada</y:NodeLabel></y:ShapeNode></data>
    </node></graph></graphml>"""
    assert read_content(text).vertices == ("Ada",)


@pytest.mark.parametrize(
    "document",
    [
        {
            "nodes": [{"name": "a"}, {"name": "b"}],
            "links": [{"source": 0, "target": 1, "value": 2}],
        },
        {"nodes": [{"id": "a"}, {"id": "b"}], "edges": [{"from": "a", "to": "b", "value": 2}]},
        {"elements": {"edges": [{"data": {"source": "a", "target": "b", "weight": "2"}}]}},
        [{"source": "a", "target": "b", "count": 2}],
    ],
)
def test_node_link_dialects(document):
    assert read_triples(json.dumps(document)) == [("a", "b", 2)]


def test_node_link_ids_keep_their_types():
    G = nx.DiGraph([((0, 1), 1), (1, "1")])
    assert read_content(json.dumps(nx.node_link_data(G)), None).vertices == tuple(G)


def test_sif_targets_isolated_vertices_and_delimiters():
    graph = read_content("a pp b c\nd\n\nc  pd a\n", name="g.sif")
    assert graph.vertices == ("a", "b", "c", "d")
    assert list_edges(graph) == [("a", "b", 1), ("a", "c", 1), ("c", "a", 1)]
    assert read_triples("a b\tbinds to\tc d\n", format="sif") == [("a b", "c d", 1)]
    with pytest.raises(ValueError, match="line 2 has a source and an interaction, but no target"):
        read_content("a pp b\nb pp\n", format="sif")
    with pytest.raises(ValueError, match="pass weight='interaction'"):
        read_content("a 0.5 b\n", format="sif")
    assert read_triples("a 0.5 b\n", format="sif", weight="interaction") == [("a", "b", 0.5)]
