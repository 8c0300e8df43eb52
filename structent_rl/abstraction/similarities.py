"""State similarities (Table 5). Each learnt one projects the embeddings into its own space."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from structent_rl.abstraction.networks import TransitionBatch, build_mlp

_GAMMA = 0.9


class Similarity(nn.Module):
    """Defines the state graph: `knn_graph(self(z), metric=self.metric)`.

    To add a similarity, subclass this: `forward` returns the points, and `loss` trains them.
    """

    metric = "auto"

    def __init__(self, latent: int) -> None:
        super().__init__()

    def forward(self, z: Tensor) -> Tensor:
        """Return one point per row of `z` (batch, latent)."""
        return z

    def loss(self, batch: TransitionBatch) -> Tensor | None:
        """Return the training loss on `batch`, whose embeddings are detached, or None."""
        return None


class _LearntSimilarity(Similarity):
    metric = "gaussian"

    def __init__(self, latent: int) -> None:
        super().__init__(latent)
        self.projection = build_mlp(latent, 64, max(latent, 16))

    def forward(self, z: Tensor) -> Tensor:
        return self.projection(z)


class Bisimulation(_LearntSimilarity):
    """Distance is the difference in reward plus the discounted distance of the successors."""

    def loss(self, batch: TransitionBatch) -> Tensor:
        """Return the squared error of the distances between consecutive rows."""
        points, next_points = self(batch.z), self(batch.next_z).detach()
        target = (batch.reward - batch.reward.roll(1)).abs()
        target = target + _GAMMA * _compute_distances(next_points, next_points.roll(1, 0))
        return F.mse_loss(_compute_distances(points, points.roll(1, 0)), target)


class Successor(_LearntSimilarity):
    """The cosine between successor features: discounted sums of future embeddings."""

    metric = "cosine"

    def loss(self, batch: TransitionBatch) -> Tensor:
        """Return the squared temporal-difference error."""
        points = self(batch.z)
        features = F.pad(batch.z - batch.z.mean(0), (0, points.shape[1] - batch.z.shape[1]))
        return F.mse_loss(points, (1 - _GAMMA) * features + _GAMMA * self(batch.next_z).detach())


class Hilbert(_LearntSimilarity):
    """Distance is the discounted length of the shortest path between two states."""

    def loss(self, batch: TransitionBatch) -> Tensor:
        """Return the 0.1-expectile loss, with another row and the next state as goals."""
        points, next_points = self(batch.z), self(batch.next_z)
        goals = torch.cat([next_points.roll(1, 0), next_points])
        target = 1 + _GAMMA * _compute_distances(next_points.repeat(2, 1), goals).detach()
        error = target - _compute_distances(points.repeat(2, 1), goals)
        return (torch.where(error < 0, 0.9, 0.1) * error.square()).mean()


class Contrastive(_LearntSimilarity):
    """A cosine that is higher for a state's own successor than for the other successors."""

    metric = "cosine"

    def loss(self, batch: TransitionBatch) -> Tensor:
        """Return the InfoNCE loss at temperature 0.1."""
        cosines = F.normalize(self(batch.z)) @ F.normalize(self(batch.next_z)).T
        return F.cross_entropy(10 * cosines, torch.arange(len(cosines), device=cosines.device))


SIMILARITIES = {
    "embedding": Similarity,
    "bisimulation": Bisimulation,
    "successor": Successor,
    "hilbert": Hilbert,
    "contrastive": Contrastive,
}


def _compute_distances(left: Tensor, right: Tensor) -> Tensor:
    """Return row-wise Euclidean distances, with a finite gradient at 0."""
    return (left - right).square().sum(1).add(1e-12).sqrt()
