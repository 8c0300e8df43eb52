"""Train a graph classifier that pools along encoding trees.

The graphs are generated, with the same size and density in each class, and no vertex features.
They differ only in having 2, 4 or 8 planted communities.
"""

import torch
from torch import nn
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.utils import stochastic_blockmodel_graph

import structent as se
from structent.pyg import entropy_pool, tree_levels, with_tree

K, HIDDEN_SIZE, VERTEX_COUNT = 3, 32, 48


def make_planted_graph(label: int) -> Data:
    """Return a graph with 2 ** (label + 1) groups, internal degree 4.5 and external degree 1."""
    size = VERTEX_COUNT // 2 ** (label + 1)
    probabilities = torch.full((VERTEX_COUNT // size,) * 2, 1 / (VERTEX_COUNT - size))
    edges = stochastic_blockmodel_graph(
        [size] * len(probabilities), probabilities.fill_diagonal_(4.5 / (size - 1))
    )
    return Data(x=torch.ones(VERTEX_COUNT, 1), edge_index=edges, y=label)


class TreeClassifier(nn.Module):
    """At each level, transform the nodes' features and pool them into their parents."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Sequential(nn.Linear(size + 1, HIDDEN_SIZE), nn.ReLU())
            for size in [1] + [HIDDEN_SIZE] * (K - 1)
        )
        self.head = nn.Linear(HIDDEN_SIZE, 3)

    def forward(self, batch: Data) -> torch.Tensor:
        x = batch.x
        for layer, level in zip(self.layers, tree_levels(batch), strict=True):
            scaled_entropy = level.entropy[:, None] * 10  # of the order of 1
            x = entropy_pool(layer(torch.cat([x, scaled_entropy], dim=1)), level)
        return self.head(x)


def main() -> float:
    """Train the classifier, and return its accuracy on held-out graphs."""
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    graphs = [make_planted_graph(i % 3) for i in range(600)]
    trees = se.optimize_many(graphs, K, effort="fast")
    graphs = [with_tree(graph, tree, K) for graph, tree in zip(graphs, trees, strict=True)]

    model = TreeClassifier().to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005)
    for _ in range(40):
        for batch in DataLoader(graphs[:450], batch_size=50, shuffle=True):
            batch = batch.to(device)
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(batch), batch.y).backward()
            optimizer.step()
    (test_batch,) = DataLoader(graphs[450:], batch_size=150)
    test_batch = test_batch.to(device)
    return (model.eval()(test_batch).argmax(dim=1) == test_batch.y).float().mean().item()


if __name__ == "__main__":
    print(f"accuracy on held-out graphs: {main():.0%}")
