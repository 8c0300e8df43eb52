"""Skip connections for the multilayer perceptrons of a Stable-Baselines3 policy."""

from stable_baselines3.common.policies import ContinuousCritic
from torch import Tensor, nn


class ResidualMLP(nn.Sequential):
    """Alternating linear layers and activations. A pair that keeps its width adds its input."""

    def forward(self, input: Tensor) -> Tensor:
        """Apply the layers to a batch."""
        layers, hidden = list(self), input
        for index, (linear, activation) in enumerate(zip(layers[::2], layers[1::2], strict=False)):
            output = activation(linear(hidden))
            hidden = hidden + output if index and output.shape == hidden.shape else output
        return layers[-1](hidden) if len(layers) % 2 else hidden


def add_skip_connections(policy: nn.Module) -> None:
    """Replace each perceptron in `policy` by a `ResidualMLP` with the same parameters."""
    for module in list(policy.modules()):
        for name, child in list(module.named_children()):
            if isinstance(child, nn.Sequential):
                setattr(module, name, ResidualMLP(*child))
        if isinstance(module, ContinuousCritic):  # it also lists its perceptrons
            module.q_networks = [getattr(module, f"qf{index}") for index in range(module.n_critics)]
