"""The subcommands and their options."""

import csv
import io
import json
from pathlib import Path

import networkx as nx
import pytest
from pytest import approx

import structent as se
from structent.cli import format_option, main
from structent.core.errors import Argument


def parse_csv(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_optimize_summary(run):
    output = run("optimize g.csv --undirected")
    assert "20 vertices, 44 undirected edges, weighted by 'count'" in output
    assert "Height     2, with communities per level: 4" in output
    assert " 25.0% [0] 5 vertices: v0, v1," in output


def test_summary_omits_zero_weight_edges_and_ignored_weights(run):
    Path("g.csv").write_text("from,to,weight\na,b,1\nb,c,0\n")
    assert "3 vertices, 1 directed edge, weighted by 'weight'" in run("optimize g.csv --directed")
    assert "2 directed edges, unweighted" in run("optimize g.csv --directed --unweighted")


@pytest.mark.parametrize("height", [2, "auto"])
def test_detect_agrees_with_the_library(run, height):
    tree = se.detect_communities("g.csv", height, directed=False)
    result = json.loads(run(f"detect g.csv --undirected -K {height} --json -o t.json"))
    assert result["communities"] == [4]
    assert result["description_length_saved"] == tree.description_length_saved
    assert f"Evidence   {tree.description_length_saved:.1f} bits" in run("show t.json")


@pytest.mark.parametrize("option", ["", "--directed", "--undirected"])
@pytest.mark.parametrize("comment", ["", "% sym\n", "% asym\n"])
def test_direction_is_that_of_read_graph(run, comment, option):
    Path("g.txt").write_text(comment + "a b\nb a\nb b\n")
    graph = se.read_graph("g.txt", {"": None, "--directed": True, "--undirected": False}[option])
    result = json.loads(run(f"entropy g.txt --json {option}"))
    assert (result["directed"], result["entropy"]) == (graph.directed, se.entropy(graph))


def test_reader_options_reach_the_reader(run):
    Path("g.txt").write_bytes("é:é:1,5\n#b:é:2\n".encode("cp1252"))
    options = "--encoding cp1252 --delimiter : --decimal , --no-header --no-comments --bipartite"
    result = json.loads(run(f"optimize g.txt --directed --json {options}"))
    assert (result["vertices"], result["edges"], result["weight"]) == (3, 2, 2)


def test_json_and_output_files_agree_with_the_library(run):
    tree = se.optimize("g.csv", 3, directed=True)
    result = json.loads(run("optimize g.csv -K 3 --directed --json -o t.json -o t.csv -o t.nwk"))
    assert result["entropy"] == tree.entropy
    assert result["labels"] == [tree.labels(depth).tolist() for depth in (1, 2)]
    assert se.EncodingTree.load("t.json") == tree
    assert Path("t.nwk").read_text() == tree.to_newick() + "\n"
    table = run("show t.json -o -")
    assert Path("t.csv").read_bytes().decode("utf-8-sig") == table
    assert [int(row["level_2"]) for row in parse_csv(table)] == result["labels"][1]
    flat_entropy = json.loads(run("entropy g.csv --directed --json"))["entropy"]
    assert flat_entropy == approx(tree.one_dimensional_entropy)


@pytest.mark.parametrize("saved", ["t.json", "t.csv"])
def test_saved_tree_and_table_are_accepted_as_tree_and_init(run, saved):
    names = {0: "=a", 1: "'=a", 2: "007", 3: "7", 4: "NA", 5: "#b", 6: '"c,d"'}
    rows = [f"{names.get(u, u)},{names.get(v, v)}\n" for u, v in nx.ring_of_cliques(4, 5).edges]
    options = "g.csv --undirected --no-comments --json"
    Path("g.csv").write_text("from,to\n" + "".join(rows))
    old = json.loads(run(f"optimize {options} -o {saved}"))
    Path("g.csv").write_text("from,to\n" + "".join(reversed(rows)))
    assert json.loads(run(f"entropy {options} --tree {saved}"))["entropy"] == approx(old["entropy"])
    new = json.loads(run(f"optimize {options} --init {saved} -o {saved}"))
    old_ids, new_ids = (
        dict(zip(r["names"], r["community_ids"][0], strict=True)) for r in (old, new)
    )
    assert old_ids == new_ids
    assert new["labels"] != new["community_ids"]


@pytest.mark.parametrize("command", ["optimize", "detect"])
def test_constraint_options(run, command):
    Path("fixed.csv").write_text("vertex,label\nv2,x\nv12,x\nv3,y\nv4,\n")
    prefix = f"{command} g.csv --undirected --json"
    result = json.loads(run(f"{prefix} --fixed fixed.csv"))
    label = dict(zip(result["names"], result["labels"][0], strict=True))
    assert label["v2"] == label["v12"] != label["v3"]
    labels = json.loads(run(f"{prefix} --max-size 3"))["labels"][0]
    assert max(map(labels.count, labels)) == 3
    assert json.loads(run(f"{prefix} --n-communities 2"))["communities"] == [2]


@pytest.mark.parametrize(
    ("rows", "message"),
    [("v1,x\nv2,y\n", "a header row"), ("id,class\nv1,x\nv1,y\n", "'v1' has two labels")],
)
def test_ambiguous_fixed_labels_are_refused(run, rows, message):
    Path("fixed.csv").write_text(rows)
    assert message in run("detect g.csv --undirected --fixed fixed.csv", status=1)


def test_track_keeps_ids_and_lists_events(run):
    rows = Path("g.csv").read_text().splitlines()
    remaining = [
        row for row in rows[:0:-1] if not {"v0", "v1", "v2", "v3", "v4"} & {*row.split(",")}
    ]
    Path("later.csv").write_text("\n".join([rows[0], *remaining]))
    command = "track g.csv later.csv --undirected"
    assert "births 0, splits 0, merges 0, deaths 1" in run(command)
    table = parse_csv(run(f"{command} --objective description-length --coupling 0.1 -o -"))
    assert [row["snapshot"] for row in table] == ["g.csv"] * 20 + ["later.csv"] * 15
    assert len({(row["vertex"], row["level_1"]) for row in table}) == 20
    last_event = parse_csv(run(f"{command} --table events -o -"))[-1]
    assert list(last_event.values()) == ["later.csv", "1", "death", "0", "", "5"]


def test_ordered_intervals_as_table_and_bed(run):
    edges = sorted(nx.ring_of_cliques(3, 4).edges, reverse=True)
    Path("bins.csv").write_text("from,to\n" + "".join(f"{u},{v}\n" for u, v in edges))
    bed_options = "-o t.bed --chromosome chrX --bin-size 100 --offset 5000"
    search = "optimize bins.csv --undirected --ordered --max-length 6"
    rows = parse_csv(run(f"{search} --table intervals -o - {bed_options}"))
    assert [(row["first"], row["last"]) for row in rows] == [("0", "3"), ("4", "7"), ("8", "11")]
    assert Path("t.bed").read_text().splitlines()[1] == "chrX\t5400\t5800\tlevel_1:1"


def test_nodes_option_names_the_summary_and_the_community_table(run):
    rows = (f"v{index};City {index};country {index // 5}\n" for index in range(20))
    Path("nodes.csv").write_text("code;city;country\n" + "".join(rows))
    options = "--nodes nodes.csv --name-column city"
    output = run(f"detect g.csv --undirected {options} -o named.json")
    assert "[0] 5 vertices: City 0, City 1," in output
    assert "country: country 0 100%" in output
    run("detect g.csv --undirected -o plain.json")
    table = run(f"show plain.json {options} --table communities -o -")
    assert table == run("show named.json --table communities -o -")
    assert [row["country_share"] for row in parse_csv(table)] == ["1.0"] * 4


def test_membership_table_agrees_with_the_library(run):
    table = run("optimize g.csv --undirected --table membership -o - -o t.json")
    assert table == run("show t.json --graph g.csv --undirected --table membership -o -")
    tree = se.EncodingTree.load("t.json")
    expected = se.compute_membership("g.csv", tree, directed=False)
    assert len(parse_csv(table)) == expected.nnz
    for row in parse_csv(table):
        entry = tree.vertices.index(row["vertex"]), int(row["community"])
        assert float(row["membership"]) == expected[entry]


@pytest.mark.parametrize("kind", ["icicle", "matrix", "flow", "heights"])
def test_saved_tree_and_its_graph_give_the_same_plot(run, kind):
    run("optimize g.csv --undirected -o t.json")
    run(f"plot g.csv --undirected --kind {kind} -o a.png")
    run(f"plot t.json --graph g.csv --undirected --kind {kind} -o b.png")
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")
    assert Path("a.png").read_bytes() == Path("b.png").read_bytes()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("optimize g.csv -o old.json", "pass --directed or --undirected"),
        ("optimize none.csv -o old.json", "none.csv: No such file"),
        ("optimize . -o old.json", "directory"),
        ("optimize g.csv --directed -K 0 -o old.json", "structent: -K "),
        ("optimize g.csv --directed --weight cost -o old.json", "--weight cost"),
        ("optimize g.csv --directed --n-communities 99", "--n-communities 99"),
        ("optimize g.csv --directed --max-length 4", "--max-length needs --ordered"),
        ("optimize g.csv --directed -o old.json -o no/t.csv", "cannot write"),
        ("optimize g.csv --directed -o old.json --depth 0", "--depth must be at least 1"),
        ("optimize g.csv --directed -o ./g.csv", "is an input"),
        ("optimize g.csv --directed --nodes old.csv -o old.csv", "is an input"),
        ("optimize g.csv --directed --nodes old.csv", "--nodes names no vertex"),
        ("optimize g.csv --directed --name-column x", "--name-column needs --nodes"),
        ("optimize g.csv --directed --fixed old.csv", "old.csv: 'a' is not a vertex"),
        ("optimize g.csv --directed --json -o -", "cannot share"),
        ("optimize g.csv --directed -o t.xlsx", "must end in one of"),
        ("optimize g.csv --directed --table communities", "--table needs -o"),
        ("optimize g.csv --directed --ordered -o t.bed", "needs --chromosome and --bin-size"),
        ("detect g.csv --directed --table intervals -o -", "optimize --ordered"),
        ("optimize g.csv --directed --threads 0", "--threads must be at least 1"),
        ("optimize - --init -", "only one input"),
        ("track old.csv g.csv --directed -o g.csv", "is an input"),
        ("track g.csv --directed -o t.json", "must be a .csv file"),
        ("show g.csv", "not a saved tree"),
        ("plot g.csv --directed -o old.json", "name a .png"),
    ],
)
def test_error_is_one_line_and_changes_no_file(run, line, message):
    Path("old.json").write_text("old")
    Path("old.csv").write_text("id,label\na,b\n")
    contents = {path: path.read_bytes() for path in Path().iterdir()}
    error = run(line, status=1)
    assert message in error
    assert error.count("\n") == 1
    assert {path: path.read_bytes() for path in Path().iterdir()} == contents


def test_error_keeps_user_text_that_resembles_an_argument(run):
    assert "weight=None.csv: No such file" in run("optimize weight=None.csv", status=1)
    Path("g.csv").write_text("from,to\ndirected=True,b\n")
    assert "'directed=True'" in run("optimize g.csv", status=1)


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        (Argument("weight", None), "--unweighted"),
        (Argument("weight", "net cost"), "--weight 'net cost'"),
        (Argument("weight", 1), "--weight 1"),
        (Argument("header", False), "--no-header"),
        (Argument("delimiter", "\t"), r"--delimiter '\t'"),
        (Argument("K", 3), "-K 3"),
    ],
)
def test_format_option(argument, expected):
    assert format_option(argument) == expected


def test_usage_error_exits_with_2_and_help_explains_k(capsys):
    for arguments, status in ((["optimize"], 2), (["detect", "--help"], 0)):
        with pytest.raises(SystemExit) as raised:
            main(arguments)
        assert raised.value.code == status
    text = " ".join(capsys.readouterr().out.split())
    assert "not a number of communities" in text
    assert "reading the graph: --directed" in text


def test_control_characters_in_names_are_escaped(run):
    Path("g.txt").write_text("a \x1b[2J\n")
    assert "\\x1b[2J" in run("optimize g.txt --undirected")


def test_demo_finds_a_hierarchy_of_standard_modules(run):
    result = json.loads(run("demo --json"))
    assert {"os", "json", "email"} <= set(result["names"])
    assert result["height"] == 3
    assert result["entropy"] < result["one_dimensional_entropy"] - 0.5
