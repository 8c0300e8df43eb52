"""Transforms, pooling and the soft entropy, on the CPU and on CUDA where there is one."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from pytest import approx
from scipy import sparse

import structent as se
from tests.strategies import draw_matrices_with_trees, make_planted_graph

pytest.importorskip("torch_geometric")

import torch
from torch.nn.functional import one_hot
from torch_geometric.data import Batch, Data, InMemoryDataset
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GCNConv

from structent import pyg

torch.set_num_threads(1)  # on tensors this small, more threads only wait for each other
on_each_device = pytest.mark.parametrize("device", ["cpu"] + ["cuda"] * torch.cuda.is_available())


def make_data(W):
    edges = torch.tensor(np.array(np.nonzero(W)))
    x = torch.randn(len(W), 3, generator=torch.Generator().manual_seed(len(W)), dtype=torch.float64)
    return Data(x=x, edge_index=edges, edge_weight=torch.tensor(W[np.nonzero(W)]))


GRAPHS = [make_data(make_planted_graph(n, 5, 3, seed=n)[0].toarray()) for n in range(1, 7)]
GRAPHS += [make_data(np.zeros((1, 1))), make_data(np.zeros((3, 3)))]


def pool_to_roots(data, x=None):
    x = data.x if x is None else x
    for level in pyg.tree_levels(data):
        x = pyg.entropy_pool(x, level)
    return x


@settings(max_examples=30)
@given(draw_matrices_with_trees(most=15))
def test_entropy_pool_is_equation_15(case):
    tree, data = se.encode(*case), make_data(case[0])

    def compute_feature(node):
        children = np.flatnonzero(tree.parent == node)
        if not len(children):
            return data.x[node].numpy()
        weight = np.exp(tree.node_entropy[children])
        return weight @ np.array([compute_feature(child) for child in children]) / weight.sum()

    for K in (tree.height, tree.height + 2):
        padded = pyg.with_tree(data, tree, K)
        assert pool_to_roots(padded)[0].numpy() == approx(
            compute_feature(len(tree.parent) - 1), abs=1e-6
        )
        assert sum(level.entropy.sum() for level in pyg.tree_levels(padded)) == approx(
            tree.entropy, abs=1e-5
        )
    assert "tree_index" not in data


def test_clusters_of_two_graphs_do_not_collide():
    W = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0.0]])
    data = pyg.with_tree(make_data(W), se.encode(W, [0, 0, 1]), 2)
    batch = Batch.from_data_list([data, data])
    level, top = pyg.tree_levels(batch)
    assert level.parent.tolist() == [0, 0, 1, 2, 2, 3]
    assert level.batch.tolist() == top.parent.tolist() == [0, 0, 1, 1]
    assert pyg.tree_pool(torch.arange(6.0), level, "sum").tolist() == [1, 2, 7, 5]
    edges, weight = pyg.pool_edges(batch.edge_index, level)
    assert (edges.tolist(), weight.tolist()) == ([[0, 1, 2, 3], [1, 0, 3, 2]], [1] * 4)


class GraphDataset(InMemoryDataset):
    processed_file_names = ("data.pt",)

    def __init__(self, root, **transforms):
        super().__init__(root, log=False, **transforms)
        self.load(self.processed_paths[0])

    def process(self):
        self.save(list(map(self.pre_transform or (lambda g: g), GRAPHS)), self.processed_paths[0])


@on_each_device
@pytest.mark.parametrize("when", ["transform", "pre_transform"])
def test_batches_from_loader_workers_equal_separate_graphs(tmp_path, device, when):
    transform = pyg.AddEncodingTree(3, effort="fast")
    separate = torch.cat([pool_to_roots(transform(graph)) for graph in GRAPHS])
    loader = DataLoader(
        GraphDataset(str(tmp_path), **{when: transform}), batch_size=3, num_workers=2
    )
    torch.testing.assert_close(
        torch.cat([pool_to_roots(b.to(device)).cpu() for b in loader]), separate
    )


@on_each_device
def test_pooling_is_differentiable(device):
    batch = Batch.from_data_list(list(map(pyg.AddEncodingTree(3), GRAPHS[:3]))).to(device)
    assert torch.autograd.gradcheck(
        lambda x: pool_to_roots(batch, x), batch.x.requires_grad_(), nondet_tol=1e-12
    )


@on_each_device
@pytest.mark.parametrize("adjust", ["balance", "teleport"])
@settings(max_examples=25)
@given(case=draw_matrices_with_trees(most=12))
def test_soft_entropy_of_hard_assignments_is_the_entropy(device, adjust, case):
    tree = se.encode(*case, adjust=adjust)
    assignments, child_labels = [], np.arange(len(case[0]))
    for depth in range(max(tree.height - 1, 1), 0, -1):
        labels = tree.labels(depth)
        parents = labels[np.unique(child_labels, return_index=True)[1]]
        assignments.append(
            one_hot(torch.tensor(parents), int(parents.max()) + 1 + (depth == 1))
            .double()
            .to(device)
        )
        child_labels = labels
    for G in (case[0], make_data(case[0])):
        assert pyg.soft_entropy(G, *assignments, adjust=adjust).item() == approx(
            tree.entropy, abs=1e-10
        )


@on_each_device
def test_soft_entropy_batches_and_passes_gradcheck(device):
    graphs, generator = [*GRAPHS[:3], GRAPHS[-1]], torch.Generator().manual_seed(0)
    batch = Batch.from_data_list(list(map(pyg.AddFlow(), graphs))).to(device)
    lower, upper = (
        torch.randn(shape, generator=generator, dtype=torch.float64)
        .softmax(-1)
        .to(device)
        .requires_grad_()
        for shape in [(batch.num_nodes, 4), (4, 4, 2)]
    )
    separate = [
        pyg.soft_entropy(g, lower[batch.batch == i], upper[i]) for i, g in enumerate(graphs)
    ]
    for G in (batch, Batch.from_data_list(graphs)):
        torch.testing.assert_close(pyg.soft_entropy(G, lower, upper), torch.stack(separate))
    assert torch.autograd.gradcheck(
        lambda *levels: pyg.soft_entropy(batch, *levels), (lower, upper), nondet_tol=1e-12
    )


def test_gradient_descent_recovers_planted_groups():
    W, groups = make_planted_graph(3, 15, 8, mixing=0.05)
    data = pyg.AddFlow(directed=False)(make_data(W.toarray()))
    logits = (0.1 * torch.randn(45, 3, generator=torch.Generator().manual_seed(0))).requires_grad_()
    optimizer = torch.optim.Adam([logits], lr=0.1)
    for _ in range(200):
        optimizer.zero_grad()
        (loss := pyg.soft_entropy(data, logits.softmax(1))).backward()
        optimizer.step()
    assert loss.item() == approx(se.entropy(W, groups, directed=False), abs=0.01)


@pytest.mark.parametrize("dtype", [torch.long, torch.bool, torch.float16, torch.bfloat16])
def test_one_hot_rows_of_any_type_give_the_entropy(dtype):
    labels = torch.arange(30) // 5
    bits = pyg.soft_entropy(GRAPHS[5], one_hot(labels).to(dtype), torch.eye(6).double())
    assert bits.item() == approx(se.entropy(GRAPHS[5], labels), abs=1e-5)


def test_stale_tree_or_flow_on_a_subgraph_is_rejected():
    data = pyg.with_tree(GRAPHS[2], se.encode(GRAPHS[2], np.arange(15) // 5), 2)
    subgraph = pyg.AddFlow()(data).subgraph(torch.arange(3, 15))
    with pytest.raises(ValueError, match="after the tree was attached"):
        pyg.tree_levels(subgraph)
    with pytest.raises(ValueError, match="after the flow was attached"):
        pyg.soft_entropy(subgraph, torch.ones(12, 1))


def test_invalid_arguments_raise_specific_errors():
    with pytest.raises(ValueError, match="AddEncodingTree"):
        pyg.tree_levels(GRAPHS[1])
    with pytest.raises(ValueError, match="0 to 9"):
        pyg.with_tree(GRAPHS[1], se.optimize(GRAPHS[0]), 2)
    with pytest.raises(ValueError, match=r"shape \[10, communities\]"):
        pyg.soft_entropy(GRAPHS[1], torch.ones(3, 2))
    with pytest.raises(ValueError, match="apply softmax"):
        pyg.soft_entropy(GRAPHS[1], torch.ones(10, 2))
    with pytest.raises(ValueError, match=r"above\[0\] must have shape \[2, groups\]"):
        pyg.soft_entropy(GRAPHS[1], torch.ones(10, 2) / 2, torch.eye(3))
    with pytest.raises(ValueError, match="walk has 5 vertices, not 10"):
        pyg.with_flow(GRAPHS[1], se.flow(GRAPHS[0]))
    with pytest.raises(TypeError, match="before batching"):
        pyg.AddEncodingTree()(Batch.from_data_list(GRAPHS[:2]))


def test_example_classifier_learns():
    example = runpy.run_path(
        str(Path(__file__).parent.parents[1] / "examples" / "classify_graphs.py")
    )
    assert example["main"]() > 0.8


def test_float32_soft_entropy_is_accurate_on_a_large_ring():
    vertex_count = 600_000
    vertices = np.arange(vertex_count)
    ring = sparse.csr_array((np.ones(vertex_count), (vertices, np.roll(vertices, 1))))
    assignment = one_hot(torch.tensor(3 * vertices // vertex_count)).float()
    entropy = pyg.soft_entropy(ring, assignment, directed=False)
    assert entropy.dtype == torch.float32
    expected = np.log2(vertex_count) - (1 - 3 / vertex_count) * np.log2(3)
    assert entropy.item() == approx(expected, abs=1e-5)


@pytest.mark.parametrize("upper", [torch.ones(2, 2), torch.zeros(1, 2, 2), 3 * torch.eye(2) - 1])
def test_rows_of_upper_levels_must_be_probabilities(upper):
    with pytest.raises(ValueError, match=r"each row of above\[1\] must be probabilities"):
        pyg.soft_entropy(GRAPHS[1], torch.ones(10, 2) / 2, torch.eye(2), upper)


class PoolingGCN(torch.nn.Module):
    """A convolution on the vertices, and one on the communities, each followed by pooling."""

    def __init__(self):
        super().__init__()
        self.convolutions = torch.nn.ModuleList([GCNConv(1, 16), GCNConv(17, 16)])
        self.head = torch.nn.Linear(16, 2)

    def forward(self, batch):
        lower, upper = pyg.tree_levels(batch)
        x = pyg.tree_pool(self.convolutions[0](batch.x, batch.edge_index).relu(), lower, "sum")
        x = torch.cat([x, upper.entropy[:, None]], dim=1)
        x = self.convolutions[1](x, *pyg.pool_edges(batch.edge_index, lower)).relu()
        return self.head(pyg.entropy_pool(x, upper))


@pytest.mark.skipif(sys.version_info >= (3, 15), reason="PyG's layers fail on Python 3.15")
def test_gcn_classifier_with_tree_pooling_learns():
    graphs = []
    for seed in range(60):
        group_count = (2, 8)[seed % 2]
        W = make_planted_graph(group_count, 32 // group_count, 6, seed, mixing=0.02)[0]
        edge_index = torch.tensor(np.array((W + W.T).nonzero()), dtype=torch.long)
        data = Data(x=torch.ones(32, 1), edge_index=edge_index, y=seed % 2)
        graphs.append(pyg.AddEncodingTree(effort="fast")(data))
    training, held_out = Batch.from_data_list(graphs[:40]), Batch.from_data_list(graphs[40:])
    torch.manual_seed(0)
    model = PoolingGCN()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(120):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(training), training.y).backward()
        optimizer.step()
    assert all(layer.lin.weight.grad.any() for layer in model.convolutions)
    assert (model(held_out).argmax(dim=1) == held_out.y).float().mean() >= 0.85
