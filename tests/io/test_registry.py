"""Format detection, encodings, limits, and tables that are not edge lists."""

import bz2
import gzip
import io
import pickle
import sys
import zipfile

import networkx as nx
import pandas as pd
import pyarrow as pa
import pytest
from pytest import approx

import structent as se
from structent.core.executor import Executor
from structent.io import registry
from tests.io.helpers import read_content, read_triples, shorten_id

TABLE = pd.DataFrame({"source": ["frêne", "007"], "target": ["007", "7"], "weight": [2, 1.125]})
EDGES = [("frêne", "007", 2), ("007", "7", 1.125)]


def build_archive(*names):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, "a,b\n")
    return file.getvalue()


def build_workbook(**sheets):
    with pd.ExcelWriter(file := io.BytesIO()) as writer:
        for name, table in sheets.items():
            table.to_excel(writer, sheet_name=name, index=False, startrow=2, startcol=1)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("g", bz2.compress(b"a b\n"), "an archive: unpack it"),
        ("g", build_archive("g.csv"), "an archive: unpack it"),
        ("g", build_archive("mimetype"), "a workbook"),
        ("g", build_archive("a.npy"), "holds arrays"),
        ("g", build_archive("xl/workbook.xml"), "workbook is damaged"),
        ("g", build_archive("a.npy")[:-9], "compressed data is damaged"),
        ("g", gzip.compress(b"a b\n" * 99)[:-9], "compressed data is damaged"),
        ("g", TABLE.to_parquet()[:-9], "Parquet data is damaged"),
        ("g", pickle.dumps(nx.Graph()), "a pickle"),
        ("g", "// note\nstrict digraph G {\n a -> b;\n}\n", "Graphviz DOT"),
        ("g", "DL N=3\nformat=edgelist1\ndata:\n1 2 2\n", "UCINET DL"),
        ("g", "c note\np edge 2 1\ne 1 2\n", "DIMACS"),
        ("g", "\n".join(["#header", "LEDA.GRAPH", "string"]), "LEDA"),
        ("g", '<?xml version="1.0"?><svg><graphml/></svg>', "root element <svg>"),
        ("g.adjlist", "a b\nb c\n", "an adjacency list"),
        ("g.graph", "% ring\n3 3\n2 3\n1 3\n1 2\n", "METIS"),
        ("g.gml.gz", gzip.compress(b"a b\n"), "0 graphs"),
    ],
    ids=shorten_id,
)
def test_unsupported_and_damaged_files_are_named(name, content, message):
    with pytest.raises(ValueError, match=f"^{name}: .*{message}"):
        read_content(content, name=name)


def test_the_format_argument_overrides_the_extension():
    assert len(read_triples("a b\nb c\n", name="g.adjlist", format="edges")) == 2
    assert len(read_triples("1 2\n2 3\n3 4\n4 1\n", name="g.graph")) == 4


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize(
    "text",
    ["from;to\r\nfrêne;b\r\n", "*Vertices 2\n1 frêne\n2 b\n*Arcs\n1 2\n"],
)
def test_other_encodings_need_the_encoding_argument(text, encoding):
    with pytest.raises(ValueError, match=r"not UTF-8 text: .*encoding='cp1252'"):
        read_content(text.encode(encoding))
    assert read_triples(text.encode(encoding), encoding=encoding) == [("frêne", "b", 1)]


@pytest.mark.parametrize("encoding", ["iso-8859-1", "utf-16"])
def test_xml_declares_its_own_encoding(encoding):
    graph = '<graphml><graph><node id="é"/></graph></graphml>'
    data = f'<?xml version="1.0" encoding="{encoding}"?>{graph}'.encode(encoding)
    assert read_content(data).vertices == read_content(data, encoding=encoding).vertices == ("é",)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoding": "rot13"}, "encoding='rot13' is not a text encoding"),
        ({"bipartite": True}, "bipartite does not apply to the format 'gml'"),
        ({"source": 0, "target": 1}, "source does not apply"),
        ({"format": "dot"}, "format must be one of"),
    ],
)
def test_invalid_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        read_content("graph [ ]", **options)


def test_a_workbook_with_several_sheets_needs_the_sheet_argument():
    assert (
        read_triples(build_workbook(notes=pd.DataFrame({"Read me": ["a, b"]}), edges=TABLE))
        == EDGES
    )
    data = build_workbook(nodes=NODES, edges=TABLE)
    with pytest.raises(ValueError, match=r"sheets \['nodes', 'edges'\].*with sheet"):
        read_content(data)
    with pytest.raises(ValueError, match="sheet='typo', but the sheets are"):
        read_content(data, sheet="typo")
    assert read_triples(data, sheet="edges") == EDGES


def test_a_missing_library_names_its_extra(monkeypatch):
    data = build_workbook(edges=TABLE)
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(ModuleNotFoundError, match='"formats" extra'):
        read_content(data)


def test_a_file_open_in_text_mode_is_rejected():
    with pytest.raises(TypeError, match='"rb"'):
        se.read_graph(io.StringIO("a b\n"))


@pytest.mark.parametrize(
    "data",
    [gzip.compress(b"a b\n" * 9000), pd.DataFrame({"u": [0] * 9000, "v": 0}).to_parquet()],
    ids=["gzip", "parquet"],
)
def test_the_size_limit_applies_after_decompression(monkeypatch, data):
    monkeypatch.setattr(registry, "MAX_BYTES", 9000)
    assert len(data) < 9000
    with pytest.raises(ValueError, match="limit of 9,000 bytes"):
        read_content(data)


def test_advice_for_a_path_argument_refers_to_read_graph(tmp_path):
    (tmp_path / "g.csv").write_text("person,friend\na,b\nb,c\n")
    with pytest.raises(ValueError, match=r"header=False\. Pass these arguments to read_graph"):
        registry.read_path(tmp_path / "g.csv", "weight", Executor())


def test_a_flow_from_a_path_keeps_its_weight_argument(tmp_path):
    (tmp_path / "g.csv").write_text("source,target,cost\na,b,1\nb,c,3\n")
    flow = se.flow(tmp_path / "g.csv", directed=False, weight="cost")
    assert flow.weight == "cost"
    assert se.encode(flow, [0, 1, 2], weight="cost").volume == approx([1 / 8, 4 / 8, 3 / 8, 1])


NODES = pd.DataFrame({"id": ["007", "# 1", "a|b"], "city": ["Le Mans", None, "x,y"]})


@pytest.mark.parametrize(
    "table",
    [
        NODES,
        NODES.set_index("id"),
        pa.table(NODES),
        io.BytesIO(NODES.to_csv(index=False).encode()),
        io.BytesIO(b"Cities\n" + NODES.to_csv(index=False, sep="\t").encode()),
        io.BytesIO(NODES.to_parquet()),
        io.BytesIO(build_workbook(nodes=NODES)),
    ],
    ids=["pandas", "index", "arrow", "csv", "tsv", "parquet", "xlsx"],
)
def test_read_table_returns_named_columns(table):
    expected = {"id": ["007", "# 1", "a|b"], "city": ["Le Mans", None, "x,y"]}
    assert registry.read_table(table) == expected
