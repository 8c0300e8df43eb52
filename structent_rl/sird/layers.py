"""The layers of the agent network. All agents share the weights, and each sees its own history."""

import numpy as np
import torch
from torch import Tensor, nn

_VARIANCE_FLOOR = 0.1  # bounds the scale of features that are almost constant in the fitted rows


class FeatureScaler(nn.Module):
    """Standardises each of `size` features with the mean and variance from `fit`."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.scale, self.shift = nn.Buffer(torch.ones(size)), nn.Buffer(torch.zeros(size))

    def fit(self, rows: np.ndarray) -> None:
        """Estimate the mean and variance from `rows` (samples, size)."""
        scale = 1 / np.sqrt(rows.var(axis=0) + _VARIANCE_FLOOR)
        self.scale.copy_(torch.from_numpy(scale))
        self.shift.copy_(torch.from_numpy(-rows.mean(axis=0) * scale))

    def forward(self, rows: Tensor) -> Tensor:
        return torch.addcmul(self.shift, rows, self.scale)


class TrajectoryEncoder(nn.Module):
    """Two dense layers with a GRU between them, and a skip connection around the GRU."""

    def __init__(self, input_size: int, width: int, gru_width: int) -> None:
        super().__init__()
        self.input_layer = nn.Sequential(
            nn.Linear(input_size, width), nn.LayerNorm(width), nn.ReLU()
        )
        self.gru = nn.GRU(width, gru_width)
        self.output_layer = nn.Sequential(nn.Linear(width + gru_width, width), nn.ReLU())

    def forward(self, inputs: Tensor, gru_state: Tensor) -> tuple[Tensor, Tensor]:
        """Return the features (time, episodes, agents, width) and the final GRU state.

        Args:
            inputs: Of shape (time, episodes, agents, input_size).
            gru_state: The initial state, of shape (episodes, agents, gru_width).
        """
        embedded = self.input_layer(inputs.flatten(1, 2))
        recurrent, final_state = self.gru(embedded, gru_state.flatten(0, 1)[None])
        features = self.output_layer(torch.cat([embedded, recurrent], -1))
        return features.unflatten(1, inputs.shape[1:3]), final_state.view_as(gru_state)


class EffectModel(nn.Module):
    """Learns action embeddings by predicting the change in the observation, and the reward."""

    def __init__(
        self, action_count: int, observation_size: int, width: int, action_dim: int
    ) -> None:
        super().__init__()
        # With equal initial embeddings, actions differ only through their effects.
        self.embeddings = nn.Parameter(torch.zeros(action_count, action_dim))
        self.feature_layer = nn.Linear(width, width)
        self.action_layer = nn.Linear(action_dim, width, bias=False)
        self.decoder = nn.Linear(width, observation_size + 1)

    def forward(self, features: Tensor, actions: Tensor) -> Tensor:
        """Return (samples, observation_size + 1) predictions. The last column is the reward."""
        action_features = nn.functional.embedding(actions, self.action_layer(self.embeddings))
        return self.decoder(torch.relu(self.feature_layer(features) + action_features))

    def compute_representations(self) -> np.ndarray:
        """Return the centred embeddings, scaled to a mean L1 norm of 1.

        At that scale, an optimiser step changes a value through them as much as through a plain
        linear layer.
        """
        centred = self.embeddings.detach() - self.embeddings.detach().mean(0)
        return (centred / centred.abs().sum(1).mean().clamp(min=1e-12)).cpu().numpy()
