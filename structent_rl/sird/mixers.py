"""Networks that mix the agents' values into the joint value. Only they see the global state."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from structent_rl.envs.multiagent.interface import MultiAgentSpec
from structent_rl.sird.config import SIRDConfig


class Mixer(nn.Module, ABC):
    """Maps values (..., agents) to a joint value (...) that is monotonic in each of them."""

    @abstractmethod
    def forward(self, values: Tensor, state: Tensor) -> Tensor:
        """Return the joint value of the greedy choices, whose per-agent values are `values`."""

    def mix_chosen(
        self, values: Tensor, max_values: Tensor, choices: Tensor, state: Tensor
    ) -> Tensor:
        """Return the joint value of arbitrary `choices`, given as masks (..., agents, actions).

        `values` are the per-agent values of those choices, and `max_values` of the greedy ones.
        """
        return self(values, state)


class QMix(Mixer):
    """A two-layer network whose non-negative weights a hypernetwork computes from the state."""

    def __init__(self, spec: MultiAgentSpec, config: SIRDConfig) -> None:
        super().__init__()
        width = config.mixer_width
        self._split_sizes = [len(spec.agent_names) * width, width, width, 1]
        self.hypernetwork = _build_mlp(spec.state_size, 2 * width, sum(self._split_sizes))
        self.activation = nn.ELU() if config.mixer_activation == "elu" else nn.ReLU()

    def forward(self, values: Tensor, state: Tensor) -> Tensor:
        parameters = self.hypernetwork(state).split(self._split_sizes, -1)
        hidden_weights, hidden_bias, output_weights, output_bias = parameters
        hidden_weights = hidden_weights.abs().unflatten(-1, (values.shape[-1], -1))
        hidden = self.activation((values[..., None] * hidden_weights).sum(-2) + hidden_bias)
        return (hidden * output_weights.abs()).mean(-1) + output_bias[..., 0]


class QPlex(Mixer):
    """Weights each agent's advantage by a positive factor that depends on the joint choice.

    The factor is `factor + cost / |advantage|`. Without the second term, an advantage that must
    change sign converges to 0 instead, because no factor can compensate for it.
    """

    def __init__(self, spec: MultiAgentSpec, config: SIRDConfig) -> None:
        super().__init__()
        agent_count, width = len(spec.agent_names), 2 * config.mixer_width
        choice_size = agent_count * len(spec.action_names)
        self.transform = _build_mlp(spec.state_size, width, agent_count + 1)
        self.importance = _build_mlp(spec.state_size + choice_size, width, 2 * agent_count)

    def forward(self, values: Tensor, state: Tensor) -> Tensor:
        weights, bias = self._compute_weights_and_bias(state)
        return (weights * values).sum(-1) + bias

    def mix_chosen(
        self, values: Tensor, max_values: Tensor, choices: Tensor, state: Tensor
    ) -> Tensor:
        weights, bias = self._compute_weights_and_bias(state)
        importance = self.importance(torch.cat([state, choices.flatten(-2)], -1)).abs() + 1e-6
        factor, cost = importance.chunk(2, -1)
        # As in QPLEX, gradients reach the agent network through the weighted sum only.
        advantage = (weights * (values - max_values)).detach().clamp(max=0)
        correction = (factor - 1) * advantage - cost * (advantage < 0)
        return (weights * values + correction).sum(-1) + bias

    def _compute_weights_and_bias(self, state: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.transform(state)
        return outputs[..., 1:].abs() + 1e-6, outputs[..., 0]


MIXERS: dict[str, type[QMix | QPlex]] = {"qmix": QMix, "qplex": QPlex}


def _build_mlp(input_size: int, width: int, output_size: int) -> nn.Module:
    """The layer norm bounds the output on unseen states, where the targets otherwise diverge."""
    return nn.Sequential(
        nn.Linear(input_size, width), nn.LayerNorm(width), nn.ReLU(), nn.Linear(width, output_size)
    )
