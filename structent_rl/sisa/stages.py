"""The combined loss of SISA's three stages."""

from typing import Any

import torch
from gymnasium import spaces
from torch import Tensor, nn

import structent
from structent_rl.abstraction.mechanism import build_levels
from structent_rl.abstraction.networks import TransitionBatch
from structent_rl.abstraction.objectives import OBJECTIVES
from structent_rl.abstraction.similarities import SIMILARITIES, Similarity
from structent_rl.sisa.config import StageSettings
from structent_rl.sisa.tree_losses import RelationLoss, compute_clustering_loss


class StagedLoss(nn.Module):
    """SISA's loss for one encoder. Each call counts as one update.

    Attributes:
        graph_options: The `k`, `metric` and `absolute` of the state graph.
    """

    def __init__(
        self,
        settings: StageSettings,
        latent: int,
        observation_shape: tuple[int, ...],
        action_space: spaces.Space[Any],
        similarity_class: type[Similarity] | None = None,
    ) -> None:
        super().__init__()
        self.settings = settings
        self.objective = OBJECTIVES[settings.objective](latent, observation_shape, action_space)
        self.similarity = (similarity_class or SIMILARITIES[settings.similarity])(latent)
        self.relation_loss = RelationLoss(latent, settings.K, settings.tree_method)
        self.update_count = nn.Buffer(torch.tensor(0))
        self.graph_options = settings.model_dump(include={"k", "metric", "absolute"})
        if type(self.similarity) is not Similarity:
            self.graph_options |= {"metric": self.similarity.metric, "absolute": False}

    def forward(self, batch: TransitionBatch, logger: Any) -> Tensor:
        """Return the weighted loss, and record each term with the Stable-Baselines3 `logger`."""
        settings = self.settings
        losses = self.objective(batch)
        weights = dict.fromkeys(losses, settings.objective_weight) | {
            "smoothness": settings.objective_weight * settings.smoothness_weight,
            "similarity": 1,
            "finetune": settings.finetune_weight,
            "abstract": settings.abstract_weight,
        }
        detached_batch = batch._replace(z=batch.z.detach(), next_z=batch.next_z.detach())
        if (similarity_loss := self.similarity.loss(detached_batch)) is not None:
            losses["similarity"] = similarity_loss
        losses |= self._compute_tree_losses(batch)
        self.update_count.add_(1)
        for name, loss in losses.items():
            logger.record(f"sisa/{name}_loss", loss.item())
        return torch.stack([weights[name] * loss for name, loss in losses.items()]).sum()

    def _compute_tree_losses(self, batch: TransitionBatch) -> dict[str, Tensor]:
        """Return those of the finetune and abstract losses that are due in this update."""
        settings, update = self.settings, int(self.update_count)
        abstract_start = settings.pretrain_updates + settings.finetune_updates
        use_finetune = settings.finetune_weight and update >= settings.pretrain_updates
        use_abstract = settings.abstract_weight and update >= abstract_start
        if not (use_finetune or use_abstract) or update % settings.tree_every:
            return {}
        # After divergence no graph can be built. The other losses report that.
        if not all(field.isfinite().all() for field in (batch.z, batch.next_z, batch.reward)):
            return {}
        batch = TransitionBatch(*(field[: settings.tree_batch_size] for field in batch))
        z = torch.cat([batch.z, batch.next_z])
        levels, losses = build_levels(self._build_tree(z), settings.K, z.device), {}
        if use_finetune:
            losses["finetune"] = compute_clustering_loss(z, levels)
        if use_abstract:
            losses["abstract"] = self.relation_loss(z, levels, batch)
        return losses

    @torch.no_grad()
    def _build_tree(self, z: Tensor) -> structent.EncodingTree:
        settings, points = self.settings, self.similarity(z)
        if settings.shuffle_tree:
            points = points[torch.randperm(len(points))]
        graph = structent.knn_graph(points, **self.graph_options)
        return structent.optimize(
            graph, settings.K, False, method=settings.tree_method, effort="fast", threads=1
        )
