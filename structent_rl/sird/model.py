"""All of SIRD's networks, with the current roles."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from structent_rl.envs.multiagent.interface import MultiAgentSpec
from structent_rl.sird.config import SIRDConfig
from structent_rl.sird.layers import EffectModel, FeatureScaler, TrajectoryEncoder
from structent_rl.sird.mixers import MIXERS
from structent_rl.sird.roles import Roles


class RoleTables(nn.Module):
    """The result of the latest role discovery. Before the first, there is a single role.

    Stored episodes identify a role by its representative action, the one nearest to its centre.
    They therefore stay valid when the roles change, and no network shape depends on the roles.

    Attributes:
        representations: (actions, action_dim).
        labels: The role of each action.
        representative_actions: One action index per role.
        centres: (roles, action_dim).
        masks: (roles, actions): the role's members and the basic actions.
        membership: (roles, actions): the role's members.
    """

    def __init__(self, action_count: int, action_dim: int) -> None:
        super().__init__()
        self.representations = _make_buffer(torch.zeros(action_count, action_dim))
        self.labels = _make_buffer(torch.zeros(action_count, dtype=torch.long))
        self.representative_actions = _make_buffer(torch.zeros(1, dtype=torch.long))
        self.centres = _make_buffer(torch.zeros(1, action_dim))
        self.masks = _make_buffer(torch.ones(1, action_count, dtype=torch.bool))
        self.membership = _make_buffer(torch.ones(1, action_count, dtype=torch.bool))

    @property
    def role_count(self) -> int:
        """The number of roles."""
        return len(self.centres)

    def set_roles(self, roles: Roles, representations: np.ndarray) -> None:
        """Replace the tables with `roles`, which were discovered from `representations`."""
        membership = np.arange(len(roles.centres))[:, None] == roles.labels
        distances = np.linalg.norm(representations - roles.centres[roles.labels], axis=1)
        self.set_extra_state(
            {
                "representations": representations,
                "labels": roles.labels,
                "representative_actions": np.where(membership, distances, np.inf).argmin(axis=1),
                "centres": roles.centres.astype(np.float32),
                "masks": roles.masks,
                "membership": membership,
            }
        )

    def restrict_actions(self, available: Tensor) -> Tensor:
        """Intersect `available` (..., actions) with each role's mask, giving (..., roles, actions).

        Where the intersection is empty, the role allows every available action.
        """
        available = available[..., None, :]
        allowed = available & self.masks
        return allowed | (available & ~allowed.any(-1, keepdim=True))

    def get_extra_state(self) -> dict[str, Any]:
        return dict(self.named_buffers())

    def set_extra_state(self, state: dict[str, Any]) -> None:
        """Replace the buffers. `load_state_dict` copies in place, so it cannot change a shape."""
        for name, buffer in self.get_extra_state().items():
            setattr(self, name, torch.as_tensor(state[name], device=buffer.device))


class SIRDModel(nn.Module):
    """The networks of QMIX or QPLEX and, unless `config.flat`, those of the roles."""

    def __init__(self, spec: MultiAgentSpec, config: SIRDConfig) -> None:
        super().__init__()
        action_count, width, action_dim = len(spec.action_names), config.hidden, config.action_dim
        input_size = spec.observation_size + action_count + len(spec.agent_names)
        self.flat, self.roles = config.flat, RoleTables(action_count, action_dim)
        self.input_scaler = FeatureScaler(input_size)
        self.state_scaler = FeatureScaler(spec.state_size)
        self.encoder = TrajectoryEncoder(input_size, width, config.gru_width)
        self.head = nn.Linear(width, action_count)
        self.mixer = MIXERS[config.algo](spec, config)
        if self.flat:
            return
        # The fork leaves the generator as in a flat run, so both runs agree until a role is used.
        with torch.random.fork_rng(devices=[]):
            self.effect_model = EffectModel(action_count, spec.observation_size, width, action_dim)
            self.query = nn.Linear(width, action_dim, bias=False)
            self.gate = nn.Linear(action_dim, action_dim)
            self.selector = nn.Linear(width, action_dim + 1)
            self.role_mixer = MIXERS[config.algo](spec, config)

    def compute_action_values(self, features: Tensor) -> Tensor:
        """Return the values (..., roles, actions) of each role's linear policy.

        A role's weights are the shared `head` plus a projection of the action representations.
        """
        weight = self.head.weight[None]
        if not self.flat:
            gates = 1 + self.gate(self.roles.centres)
            weight = weight + (gates[:, None] * self.roles.representations) @ self.query.weight
        values = nn.functional.linear(features, weight.flatten(0, 1))
        return values.unflatten(-1, weight.shape[:2]) + self.head.bias

    def compute_role_values(self, features: Tensor, max_action_values: Tensor) -> Tensor:
        """Return the selector's values (..., roles): `max_action_values` plus a learnt residual."""
        outputs = self.selector(features.detach())
        offset, query = outputs[..., :1], outputs[..., 1:]
        return max_action_values.detach() + offset + query @ self.roles.centres.T


def compute_masked_max(values: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Return the detached maximum of `values` under `mask` along the last axis, and its index."""
    return torch.where(mask, values.detach(), -torch.inf).max(-1)


def gather_last_axis(values: Tensor, indices: Tensor) -> Tensor:
    """Select one entry of the last axis of `values` for each element of `indices`."""
    return values.gather(-1, indices[..., None])[..., 0]


def _make_buffer(tensor: Tensor) -> Tensor:
    return nn.Buffer(tensor, persistent=False)
