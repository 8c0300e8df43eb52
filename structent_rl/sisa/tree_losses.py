"""The losses of the finetune and abstract stages, which derive from encoding trees."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch_geometric.utils import scatter, softmax

import structent
from structent.core.arrays import FloatArray, IntArray
from structent.pyg import Level
from structent_rl.abstraction.config import TreeMethod
from structent_rl.abstraction.networks import TransitionBatch, build_mlp

RELATIONS = ("transition", "action", "reward")
_DECODER_RANK = 16


def compute_clustering_loss(z: Tensor, levels: list[Level]) -> Tensor:
    """Return KL(P‖Q), where Q softly assigns `z` to the root's children and P sharpens Q."""
    nodes, path_entropies = torch.arange(len(z), device=z.device), torch.zeros_like(z[:, 0])
    for level in levels[:-1]:
        path_entropies, nodes = path_entropies + level.entropy[nodes], level.parent[nodes]
    centres = scatter(softmax(-path_entropies, nodes)[:, None] * z, nodes, 0)
    squared_norms = z.square().sum(1, keepdim=True) + centres.square().sum(1)
    squared_distances = (squared_norms - 2 * z @ centres.T).clamp_min(0)
    log_q = (-squared_distances.log1p()).log_softmax(1)
    log_p = (2 * log_q - log_q.logsumexp(0)).log_softmax(1).detach()
    return (log_p.exp() * (log_p - log_q)).sum(1).mean()


class RelationLoss(nn.Module):
    """A pair decoder's error on the conditional entropies of the `RELATIONS`, at each tree level.

    `K` and `tree_method` apply to the trees of the relation graphs.
    """

    def __init__(self, latent: int, K: int, tree_method: TreeMethod = "multilevel") -> None:
        super().__init__()
        self.K = K
        # The relation graphs are directed, for which the paper's search is Algorithm 4.
        self._method: TreeMethod = "multilevel" if tree_method == "multilevel" else "merge-combine"
        self.decoder = build_mlp(latent, 64, 2 * len(RELATIONS) * _DECODER_RANK)

    def forward(self, z: Tensor, levels: list[Level], batch: TransitionBatch) -> Tensor:
        """`z` concatenates `batch.z` and `batch.next_z`, and `levels` come from its tree."""
        actions, rewards = batch.action.cpu().numpy(), batch.reward.cpu().double().numpy()
        nodes, level_embeddings, graphs = np.arange(len(z)), [], []
        for level in levels:
            level_embeddings.append(z)
            graphs += build_relation_graphs(nodes.reshape(2, -1), len(z), actions, rewards)
            weights = level.entropy + 1e-12
            weights = weights / scatter(weights, level.parent)[level.parent]
            z = scatter(weights[:, None] * z, level.parent, 0)
            nodes = level.parent.cpu().numpy()[nodes]
        trees = iter(
            structent.optimize_many(
                graphs, self.K, True, method=self._method, effort="fast", n_jobs=1
            )
        )
        loss = z.new_zeros(())
        for embeddings in level_embeddings:
            target = np.stack([compute_conditional_entropies(next(trees)) for _ in RELATIONS])
            factors = self.decoder(embeddings).unflatten(1, (2, len(RELATIONS), _DECODER_RANK))
            source_factors, target_factors = factors.permute(1, 2, 0, 3)
            predicted = (source_factors @ target_factors.mT / _DECODER_RANK).softmax(2)
            error = predicted - torch.from_numpy(target).to(predicted)
            loss = loss + error.square().sum() / len(embeddings)
        return loss


def build_relation_graphs(
    endpoints: IntArray, vertex_count: int, actions: np.ndarray, rewards: FloatArray
) -> list[Any]:
    """Return the transition, action and reward graphs of steps `endpoints[0]` → `endpoints[1]`.

    An edge's weights are its number of steps, the norm of their mean action (one-hot if
    discrete), and their mean reward above the lowest in `rewards`.
    """
    keys, edge_indices, counts = np.unique(
        endpoints[0] * vertex_count + endpoints[1], return_inverse=True, return_counts=True
    )
    if actions.dtype.kind in "iu":
        actions = np.eye(actions.max() + 1)[actions.ravel()]
    averaging = sparse.csr_array(
        (1 / counts[edge_indices], (edge_indices, np.arange(len(edge_indices))))
    )
    shifted_rewards = rewards - rewards.min()
    weights = (
        counts,
        np.linalg.norm(averaging @ actions, axis=1),
        averaging @ shifted_rewards + 0.01 * (shifted_rewards.max() or 1),  # no weight is 0
    )
    columns, shape = keys % vertex_count, (vertex_count, vertex_count)
    offsets = np.searchsorted(keys, np.arange(vertex_count + 1) * vertex_count)
    return [sparse.csr_array((values, columns, offsets), shape) for values in weights]


def compute_conditional_entropies(tree: structent.EncodingTree) -> np.ndarray:
    """Return `tree.conditional_entropy` for all pairs, with each row normalised to sum to 1."""
    vertex_count = len(tree.vertices)
    entropies = np.zeros((vertex_count, vertex_count), np.float32)
    for depth in range(1, tree.height + 1):
        labels = tree.labels(depth)
        nodes = tree.nodes(depth)[labels]
        node_entropies = tree.node_entropy[nodes] * (tree.depth[nodes] == depth)
        entropies += (labels[:, None] != labels) * node_entropies.astype(np.float32)
    sums = entropies.sum(1, keepdims=True)
    return np.where(sums > 0, entropies / np.maximum(sums, 1e-30), np.float32(1 / vertex_count))
