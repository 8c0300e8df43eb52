"""A delimited edge list gives the edges of its canonical form, or an error that names the cause."""

import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from structent.core.errors import Argument, ArgumentError
from structent.core.executor import Executor
from structent.io.readers import cells
from structent.io.readers.layout import Layout
from tests.io.helpers import list_edges, read_content, read_triples, shorten_id

EDGES = [("007", "7", 1.5), ("NA", "7", 2.0), ("7", "é", 0.25)]
RING = "ash,birch\nbirch,cedar\ncedar,ash\n"


@pytest.mark.parametrize(
    "text",
    [
        "007 7 1.5\nNA 7 2\n7 é .25\n",
        "  007   7\t1.5 \r\n\r\nNA\t7 2\r\n7 é 25e-2",
        "007 7 1,5\rNA 7 2\r7 é 0,25\r",
        "007 7 +1.5\nNA 7 2\n7 é 0.25\n",
        '# a comment, with "quotes\n007 7 1.5\n% another\n# NA 7 9\n#x y 9\nNA 7 2\n7 é 0.25\n',
        "007 7 {'weight': 1.5}\nNA 7 {'c': 'a b', 'weight': 2}\n7 é {'weight': np.float64(0.25)}\n",
        "007 7 {'weight': 1.5, 'c': \"it's\"}\nNA 7 {'weight': 2}\n\n7 é {'weight': 0.25}\n",
        "007,7,{'id': 1, 'count': 1.5}\nNA,7,{'count': 2}\n7,é,{'count': 0.25, 'id': 3}\n",
        "007,7,1.5\nNA,7,2\n7,é,0.25\n",
        '"007" , "7" ,1.5\n" NA ","7",2\n7,é,"0.25"',
        "007, 7, 1.5,\nNA , 7 , 2,\n,,,\n7, é, 0.25,\n",
        "007,7,1.5\nNA,7,2,,\n  \n7,é,0.25\n",
        ",007,7,1.5\n,NA,7,2\n,7,é,0.25\n",
        "007\t7\t1.5\nNA\t7\t2\n7\té\t0.25\n",
        "007|7|1.5\nNA|7|2\n7|é|0.25\n",
        "\ufeffSource;Target;Weight\n007;7;1,5\nNA;7;2\n;;\n7;é;0,25\n",
        "sep=;\nsource;target;weight\n007;7;1.5\nNA;7;2\n7;é;0.25\n",
        "Who calls whom, 2026,,\n,,\nWEIGHT,id, TO ,From\n1.5,1,7,007\n2,2,7,NA\n0.25,3,é,7\n",
        "Calls from May to June\n\nsource target weight\n007 7 1.5\nNA 7 2\n7 é 0.25\n",
        '"","from","to","count"\n"1","007","7","1,5"\n"2","NA","7",2\n"3","7","é","0,25"\n',
        '"from" "to" "weight"\n"1" "007" "7" 1.5\n"2" "NA" "7" 2\n"5" "7" "é" 0.25\n',
        'src,dst,note,w\n007,7,"two\n# lines",1.5\nNA,7,,2\n7,é,"a ""b""",0.25\n',
        "src,dst,weight,tags\n007,7,1.5,a;b;c\nNA,7,2,d;e\n7,é,0.25,f;g\n",
        "src,dst,weight,note\n007,7,1.5\nNA,7,2,x\n7,é,0.25\n",
        "# time src dst weight\n9 007 7 1.5\n9 NA 7 2\n9 7 é 0.25\n",
        "#node1\tnode2\tweight\n007\t7\t1.5\nNA\t7\t2\n7\té\t0.25\n",
        "Calls\ncaller,callee,weight\n007,7,1.5\nNA,7,2\n7,é,0.25\n",
        ",0,1,2\n0,007,7,1.5\n1,NA,7,2\n2,7,é,0.25\n",
        "IdTarget,IdSource,size\n7,007,1.5\n7,NA,2\né,7,0.25\n",
        ":START_ID,note,:END_ID,weight\n007,a,7,1.5\nNA,b,7,2\n7,c,é,0.25\n",
        "gene_a gene_b edge_weight\n007 7 1.5\nNA 7 2\n7 é 0.25\n",
        "node1,node2,start,end,w\n007,7,2001,2005,1.5\nNA,7,2003,2009,2\n7,é,2001,2009,0.25\n",
        "start,end,source,target,w\n1,2,007,7,1.5\n1,3,NA,7,2\n2,3,7,é,0.25\n",
        "% asym posweighted\n% 3 4 4\n007 7 1.5 99\nNA 7 2 99\n7 é 0.25 99\n",
    ],
    ids=shorten_id,
)
def test_equivalent_notations_give_the_same_edges(text):
    assert read_triples(text) == read_triples(gzip.compress(text.encode())) == EDGES


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("New York,Rome\nRome,Le Mans\n", [("New York", "Rome", 1), ("Rome", "Le Mans", 1)]),
        ("A B\t1\nC D\t2\n", [("A B", "1", 1), ("C D", "2", 1)]),
        ("1 2\t3\n2 3\t4\n", [("1", "2", 3), ("2", "3", 4)]),
        ('"a  b" c\nc "d ""e"\n', [("a  b", "c", 1), ("c", 'd "e', 1)]),
        ('5" 6"\n6" 7"\n', [('5"', '6"', 1), ('6"', '7"', 1)]),
        ("x,y\nsp|P1,sp|P2\nsp|P2,y\n", [("x", "y", 1), ("sp|P1", "sp|P2", 1), ("sp|P2", "y", 1)]),
        ("#a,#b\n# note\n#b,c\n", [("#a", "#b", 1), ("#b", "c", 1)]),
        ("a,b\n#note,,\nb,c\n", [("a", "b", 1), ("b", "c", 1)]),
        ("node1 node2\nnode3 node4\n", [("node1", "node2", 1), ("node3", "node4", 1)]),
        ("a b\nc d\n", [("a", "b", 1), ("c", "d", 1)]),
        ("go from\nfrom to\n", [("go", "from", 1), ("from", "to", 1)]),
        ("a start\nstart end\n", [("a", "start", 1), ("start", "end", 1)]),
        ("user,item\n1,2\n2,3\n", [("1", "2", 1), ("2", "3", 1)]),
        ("007 7\n0 00\n", [("007", "7", 1), ("0", "00", 1)]),
        ("0,1\n2,3\n", [("0", "1", 1), ("2", "3", 1)]),
        ("from,to\n1,2.0\n2,3.0\n", [("1", "2", 1), ("2", "3", 1)]),
        ("5 100000000000000000000", [("5", "100000000000000000000", 1)]),
        ("1 2 3\n2 3 1\n3 1 2\n", [("1", "2", 3), ("2", "3", 1), ("3", "1", 2)]),
        ("source,target,timestamp,id\na,b,1700000000,8\n", [("a", "b", 1)]),
        (
            "from,to,sent,edgeId\na,b,1700000000,8\nb,c,1700000007,3\n",
            [("a", "b", 1), ("b", "c", 1)],
        ),
        ("source;target;weight\na;b;1.234,5\nb;c;2\n", [("a", "b", 1234.5), ("b", "c", 2)]),
        ('a,b,"1,234.5"\nb,c,"1,000"\n', [("a", "b", 1234.5), ("b", "c", 1000)]),
        ("a b 1.500\nb c 2.250\n", [("a", "b", 1.5), ("b", "c", 2.25)]),
        ("a b {}\nb c {'weight': 1.125}\n", [("a", "b", 1), ("b", "c", 1.125)]),
        ("graph theory {}\ntheory x {}\n", [("graph", "theory", 1), ("theory", "x", 1)]),
        ("<a> <graphml>\n<a> <b>\n", [("<a>", "<graphml>", 1), ("<a>", "<b>", 1)]),
        ("% bip\n1 1\n2 1\n", [("left:1", "right:1", 1), ("left:2", "right:1", 1)]),
    ],
    ids=shorten_id,
)
def test_unusual_names_and_numbers(text, expected):
    assert read_triples(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a b\n\n# c\nb\nc d\n", "line 4 has 1 cells, not 2"),
        ("a,b\nb,c\nc,d,e\n", "line 3 has 3 cells, not 2"),
        ("a,b,\nb,c,\nc,d,e\n", "line 3 has more than 2 cells"),
        ("source,target\n1,2,5\n2,3,1\n", "line 2 has more than 2 cells"),
        ('from,to,note\na,b,"x\ny"\nb,c,z,9\n', "line 4 has 4 cells, not 3"),
        ("source,target\na,b\n\n,c\n", "line 4 lacks a source or a target"),
        ("source,target,weight\na,b,1\nTotal,,1\n", "line 3 lacks"),
        ("_id,name,_start,_end\n0,a,,\n1,b,,\n,,0,1\n", "line 2 lacks .* node rows"),
        ("source,target\na,b\nsource,target\n", "line 3 repeats the header"),
        ("a b 1\nb c x\nc d 2\n", "line 2: the weight 'x' is not a number"),
        ("a,b,1\nb,c,\nc,d,2\n", "line 2: the weight '' is not a number"),
        ("a b 1\nb c -2\n", "line 2: the weight '-2' is not a finite"),
        ("a b 1\nb c nan\n", "line 2: the weight 'nan'"),
        ("from,to,value\na,b,$5\n", r"line 2: the weight '\$5' is not a number"),
        ("from,to,sign\na,b,-1\nb,c,1\n", "'sign' may hold weights, but has negative values"),
        ('a,b\n"b,c\nc,d\n', "line 2 has a misplaced quotation mark"),
        ('a,b\nb,"c\nc,d\n', "line 2 has a misplaced quotation mark"),
        ('a,b\n"b"x,c\n', "line 2 has a misplaced quotation mark"),
        ("a b {'weight': 1}\nb c {'weight': 1", "line 2 has an attribute dictionary without"),
        ("target,weight,date\na,1,x\nb,2,y\nc,3,z\n", "cannot identify the source and target"),
        (
            "from,date,count\na,2024-01-15,1\nb,2024-01-16,2\n",
            "cannot identify the source and target",
        ),
        ("source,target,weight,weight\na,b,1,2\n", "two columns are named 'weight'"),
        ("", "no edges"),
        ("source,target\n", "no edges"),
        pytest.param("a" * 4_000_001, "line 1 is longer", id="long line"),
        pytest.param("u,v" + ",x" * 10_000 + "\na,b", "the limit is 10,000", id="many columns"),
        pytest.param("u,v" + ",x" * 5_000 + "\na,b" * 999, "far fewer cells", id="short rows"),
    ],
    ids=shorten_id,
)
def test_invalid_text_raises_with_its_cause(text, message):
    with pytest.raises(ValueError, match=message):
        read_content(text)


HEADER = [{"header": True}, {"header": False}]
COMMENTS = [{"comments": True}, {"comments": False}]
DECIMAL = [{"decimal": "."}, {"decimal": ","}]


def list_weight_options(name):
    return [{"weight": name}, {"weight": None}]


@pytest.mark.parametrize(
    ("text", "options", "total_weights"),
    [
        ("person,friend\n" + RING, HEADER, [3, 4]),
        ("gene1,gene2\n" + RING, HEADER, [3, 4]),
        ("x y\na b\nb c\n", HEADER, [2, 3]),
        ("person friend\na b\nc d\n", HEADER, [2, 3]),
        ("start,end\nstart,a\na,end\n", HEADER, [2, 3]),
        ("0,1,2\na,b,4\nb,c,5\n", HEADER, [9, 11]),
        ("0,1,2\n0,1,4.0\n1,2,5.0\n2,3,1.0\n3,0,1.0\n", HEADER, [11, 13]),
        ("ash elm\n#oak elm\nelm fir\n", COMMENTS, [2, 3]),
        ("#oak\telm\t2\nash\telm\t1\nelm\tfir\t1\n", COMMENTS, [2, 4]),
        ("a #b\n#b c\n", COMMENTS, [1, 2]),
        ("1,2\n#2,3\n2,4\n", COMMENTS, [2, 3]),
        ("a\tb\t1,234\nb\tc\t2\n", DECIMAL, [1236, 3.234]),
        ("a;b;1.234\nb;c;2\n", DECIMAL, [3.234, 1236]),
        ("a\tb\t1.500\nb\tc\t2\n", DECIMAL, [3.5, 1502]),
        ("a b 1700000000\nb c 1700000050\n", list_weight_options(2), [3400000050, 2]),
        ("".join(f"a b {i}\n" for i in range(12)), list_weight_options(2), [66, 12]),
        ("a b 3 2\n", list_weight_options(2), [3, 1]),
        ("from,to,n\na,b,9\nb,c,2\n", list_weight_options("n"), [11, 2]),
        ("from,to,travel_time\na,b,9\nb,c,2\n", list_weight_options("travel_time"), [11, 2]),
        ("from;to;score\na;b;0,5\nb;c;2\n", list_weight_options("score"), [2.5, 2]),
        ("from,to,count,value\na,b,9,1\nb,c,2,1\n", list_weight_options("count"), [11, 2]),
        ("a b {'km': 3}\nb c {'km': 4}\n", list_weight_options("km"), [7, 2]),
        ("0 2 0\n0 0 4\n3 0 0\n", [{"format": "matrix"}, {"format": "edges"}], [9, 4]),
    ],
    ids=shorten_id,
)
def test_ambiguous_text_raises_with_advice_that_works(text, options, total_weights):
    with pytest.raises(ArgumentError) as error:
        read_content(text)
    advice = [{part.name: part.value} for part in error.value.parts if isinstance(part, Argument)]
    assert sorted(advice, key=str) == sorted(options, key=str)
    totals = [read_content(text, **choice).weight.sum() for choice in options]
    assert totals == pytest.approx(total_weights)


@pytest.mark.parametrize(
    "header",
    ["from,to,source,target", "gene1,gene2,start,end", "gene1,gene2,u,v", "x,y,score1,score2"],
)
def test_two_plausible_endpoint_pairs_are_ambiguous(header):
    text = f"{header}\na,b,1,2\nb,c,2,3\n"
    with pytest.raises(ArgumentError, match="cannot identify the source and target"):
        read_content(text, weight=None)
    source, target = header.split(",")[:2]
    edges = read_triples(text, source=source, target=target, weight=None)
    assert edges == [("a", "b", 1), ("b", "c", 1)]


@pytest.mark.parametrize(
    "text", ["origin,dest,2019\na,b,4\nb,c,5\n", "a,b,score\na,c,4\nb,c,5\n", "x,y,z\na,b,c\nb,c,d"]
)
def test_a_header_is_not_an_edge_when_weights_are_ignored(text):
    with pytest.raises(ArgumentError, match="line 1 may be a header"):
        read_content(text, weight=None)


def test_columns_by_header_and_by_index():
    assert read_triples("Title\nx,y,z\n1,2,3\n", source="Z", target="x", weight="y") == [
        ("3", "1", 2)
    ]
    assert read_triples("1 2 3 4\n", source=3, target=1, weight=0) == [("4", "2", 1)]


def test_an_explicit_delimiter():
    assert read_triples("a|b,c|d\nc|d,e|f\n", delimiter=",")[1] == ("c|d", "e|f", 1)
    assert read_triples("1:2\n2:3\n", delimiter=":") == [("1", "2", 1), ("2", "3", 1)]
    with pytest.raises(ArgumentError, match="delimiter='::' must be"):
        read_content("1::2\n", delimiter="::")


def test_bipartite_columns_are_separate_name_spaces():
    edges = read_triples("order,item\n1,1\n1,2\n2,2\n", bipartite=True)
    assert edges == [("left:1", "right:1", 1), ("left:1", "right:2", 1), ("left:2", "right:2", 1)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [(RING, None), ("a b {}\n", None), ("a b 2\n", 2), ("a b {'value': 2}\n", "value")],
)
def test_weighted_by_reports_only_what_was_used(text, expected):
    assert read_content(text).weighted_by == expected
    assert read_content(text, weight=None).weighted_by is None


@pytest.mark.parametrize(
    ("comment", "directed"),
    [
        ("# Directed graph (each unordered pair of nodes is saved once)\n", True),
        ("# Undirected graph: x.txt\n", False),
        ("% sym unweighted\n", False),
        ("% asym unweighted\n", True),
    ],
)
def test_comments_declare_the_direction(comment, directed):
    assert read_content(comment + "1\t2\n", None).directed is directed


def test_direction_from_a_type_column_or_from_symmetry():
    assert read_content("Source,Target,Type\n1,2,Undirected\n", None).directed is False
    mixed = read_content("Source,Target,Type\n1,2,Undirected\n2,3,Directed\n", None)
    assert mixed.directed
    assert list_edges(mixed) == [("1", "2", 1), ("2", "3", 1), ("2", "1", 1)]
    assert read_content("1 2\n2 1\n", None).directed is True
    with pytest.raises(ArgumentError, match="pass directed=True or directed=False"):
        read_content("1 2\n", None)


@pytest.mark.parametrize("prefix", ["", "é", "123456789", "long_name"])
def test_line_numbers_and_names_continue_across_blocks(monkeypatch, prefix):
    monkeypatch.setattr(cells, "_BLOCK_LENGTH", 20)
    expected = [(f"{prefix}{i}", f"{prefix}{i % 7}", 1) for i in range(50)]
    text = "".join(f"{u} {v}\n\n" for u, v, _ in expected) + "# end\n" * 20
    graph = read_content(text)
    assert list_edges(graph) == expected
    assert graph.vertices == tuple(u for u, _, _ in expected)
    with pytest.raises(ValueError, match="line 121 "):
        read_content(text + "1 2 3\n")


@given(
    st.lists(st.lists(st.text('aé"\n\t ,;', max_size=4), min_size=1, max_size=4), max_size=6),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_cells_match_what_the_csv_module_writes(rows, delimiter, quoting):
    text, expected = io.StringIO(), []
    for row in rows:
        line, trimmed = text.getvalue().count("\n") + 1, [cell.strip(" \t") for cell in row]
        csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator="\n").writerow(row)
        expected += [(line, *trimmed, *[""] * (4 - len(row)))] * any(trimmed)
    table = cells.Cells(
        text.getvalue(), Layout(delimiter, None, 0, 0, 4, 4, None, None), Executor()
    )
    lines = map(table.get_line, range(table.row_count))
    columns = [table.get_column(index).to_pylist() for index in range(4)]
    assert list(zip(lines, *columns, strict=True)) == expected


@given(st.lists(st.tuples(*[st.text("aé", min_size=1), st.text(" \t", min_size=1)] * 2)))
def test_whitespace_cells_match_str_split(rows):
    text = "\n".join(row[3] + "".join(row) for row in rows)
    table = cells.Cells(text, Layout(" ", None, 0, 0, 2, 2, None, None), Executor())
    columns = [table.get_column(index).to_pylist() for index in range(2)]
    assert list(map(list, zip(*columns, strict=True))) == list(map(str.split, text.splitlines()))
