"""Every public function and command, at three sizes: python -m benchmarks.functions [PART ...]"""

import contextlib
import io
import itertools
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from scipy import sparse
from torch_geometric.data import Data

import structent as se
import structent_rl as rl
from benchmarks import graphs
from benchmarks.timing import measure_call, print_header, print_row
from structent import cli, pyg


def render_plot(plot, *arguments):
    figure = Figure()
    plot(*arguments, ax=figure.add_subplot())
    figure.savefig(io.BytesIO())


def run_command(*arguments):
    with contextlib.redirect_stdout(io.StringIO()):
        if cli.main(list(map(str, arguments))):
            raise SystemExit(f"{arguments} failed")


def build_graph_calls(edge_count, directory):
    G = graphs.generate_planted(edge_count, True, 7).matrix
    tree = se.optimize(G, 3)
    tree_path, edges_path = directory / "tree.json", directory / "edges.csv"
    tree.save(tree_path)
    labels, ordered_tree = tree.labels(), se.optimize(G, ordered=True, max_length=50)
    fixed = {vertex: int(labels[vertex]) for vertex in range(0, len(labels), 10)}
    nodes = {v: {"name": f"v{v}", "group": f"g{label}"} for v, label in enumerate(labels)}
    pairs = np.stack(sparse.coo_array(G).coords).astype(np.int64)
    np.savetxt(edges_path, pairs.T, "%d", ",")
    data = Data(edge_index=torch.from_numpy(pairs), num_nodes=G.shape[0])
    with_tree, with_flow = pyg.with_tree(data, tree, 3), pyg.AddFlow(directed=True)(data)
    level, x = pyg.tree_levels(with_tree)[0], torch.rand(G.shape[0], 16)
    return {
        "optimize": partial(se.optimize, G, 3),
        "detect_communities": partial(se.detect_communities, G),
        "optimize, max_size=10": partial(se.optimize, G, 3, max_size=10),
        "optimize, fixed: a tenth of the vertices": partial(se.optimize, G, fixed=fixed),
        "optimize, ordered, max_length=50": partial(se.optimize, G, ordered=True, max_length=50),
        "optimize, init, with ids": partial(se.optimize, G, 3, init=tree),
        "track_communities: 3 snapshots": partial(se.track_communities, [G] * 3),
        "flow": partial(se.flow, G),
        "entropy, encode": partial(se.entropy, G, tree),
        "community_flow": partial(se.community_flow, G, tree),
        "firmness": partial(se.firmness, G, tree),
        "compute_membership": partial(se.compute_membership, G, tree),
        "compute_membership, restarts=0": partial(se.compute_membership, G, tree, restarts=0),
        "entropy of a table": partial(se.entropy, G, tree.to_dataframe()),
        "tree.attach_nodes": partial(tree.attach_nodes, nodes),
        "tree.describe_communities": partial(tree.attach_nodes(nodes).describe_communities, None),
        "tree.get_community_ids": tree.get_community_ids,
        "tree.get_intervals": ordered_tree.get_intervals,
        "tree.to_bed": partial(ordered_tree.to_bed, directory / "tree.bed", "chr1", 1000),
        "tree.communities": tree.communities,
        "tree.top_vertices": partial(tree.top_vertices, 2),
        "tree.conditional_entropy, lca: a pair an edge": partial(tree.conditional_entropy, *pairs),
        **{
            f"tree.{name}": getattr(tree, name)
            for name in ("to_dataframe", "to_networkx", "to_linkage", "to_newick", "outline")
        },
        **{
            f"tree.{name}": partial(getattr(tree, name), directory / name)
            for name in ("to_csv", "to_html", "save")
        },
        "EncodingTree.load": partial(se.EncodingTree.load, tree_path),
        "plot.icicle": partial(render_plot, se.plot.icicle, tree),
        "plot.adjacency": partial(render_plot, se.plot.adjacency, G, tree),
        "plot.community_flow": partial(render_plot, se.plot.community_flow, G, tree),
        "pyg.AddEncodingTree": partial(pyg.AddEncodingTree(3, directed=True), data),
        "pyg.tree_levels": partial(pyg.tree_levels, with_tree),
        "pyg.entropy_pool": partial(pyg.entropy_pool, x, level),
        "pyg.pool_edges": partial(pyg.pool_edges, data.edge_index, level),
        "pyg.soft_entropy": partial(pyg.soft_entropy, with_flow, x.softmax(1)),
        "structent optimize": partial(run_command, "optimize", edges_path, "-K", 3, "--directed"),
        "structent detect": partial(run_command, "detect", edges_path, "--directed"),
        "structent track: 2 files": partial(run_command, "track", *[edges_path] * 2, "--directed"),
        "structent entropy": partial(run_command, "entropy", edges_path, "--directed"),
        "structent show": partial(run_command, "show", tree_path),
        "structent plot": partial(run_command, "plot", tree_path, "-o", directory / "tree.png"),
    }


def build_array_calls(row_count, directory):
    rng = np.random.default_rng(7)
    points = rng.normal(size=(30, 20))[rng.integers(30, size=row_count)]
    points += 0.3 * rng.normal(size=points.shape)
    abstraction = rl.abstract(points[:500])
    walk = rng.normal(size=(10 * row_count + 1, 3)).cumsum(axis=0)
    return {
        "abstract": partial(rl.abstract, points),
        "Abstraction.assign": partial(abstraction.assign, points),
        "discover_skills: ten times the rows": partial(rl.discover_skills, walk[:-1], walk[1:]),
        "discover_roles: a tenth of the rows": partial(
            rl.discover_roles, points[: row_count // 10]
        ),
    }


def build_run_calls(steps, directory):
    run = directory / str(steps)
    settings = {"train_every": 100, "evaluations": 1, "eval_episodes": 1}
    rl.train("sisl", "structent_rl/FourRooms-v0", run, steps=steps, **settings)
    return {
        "evaluate": partial(rl.evaluate, run),
        "evaluate, with a GIF and figures": partial(rl.evaluate, run, 1, 0, run / "a.gif", run),
        "resume of a finished run": partial(rl.resume, run),
        "plot, summarise": partial(rl.plot, run, run / "curves.png"),
    }


def build_sweep_calls(run_count, directory):
    settings = {"seeds": run_count, "variants": {"": {}}, "steps": 200, "evaluations": 1}
    output_directories = (directory / str(number) for number in itertools.count())
    return {
        "sweep of 200-step runs": lambda: rl.sweep(
            "sisl", "CartPole-v1", next(output_directories), **settings
        ),
        "the same, finished": partial(rl.sweep, "sisl", "CartPole-v1", directory / "0", **settings),
    }


PARTS = {
    "edges": (build_graph_calls, (1000, 10**5, 10**6)),
    "rows": (build_array_calls, (200, 2000, 20_000)),
    "steps": (build_run_calls, (600, 3000, 30_000)),
    "runs": (build_sweep_calls, (1, 2, 20)),
}

if __name__ == "__main__":
    torch.set_num_threads(1)
    for unit in sys.argv[1:] or PARTS:
        (build_calls, sizes), times = PARTS[unit], {}
        for size in sizes:
            with tempfile.TemporaryDirectory() as directory:
                for name, call in build_calls(size, Path(directory)).items():
                    times.setdefault(name, []).append(1e3 * measure_call(call).seconds)
        print_header("ms", *(f"{size:,} {unit}" for size in sizes), "last step")
        for name, milliseconds in times.items():
            print_row(
                [
                    name,
                    *(f"{t:.3g}" if t < 100 else f"{t:,.0f}" for t in milliseconds),
                    f"{milliseconds[2] / milliseconds[1]:.0f}×",
                ]
            )
