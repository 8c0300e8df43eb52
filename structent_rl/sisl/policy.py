"""Selection of the tabular or the neural policy for a SISL checkpoint."""

from structent_rl.common.learner import State
from structent_rl.common.policy import Policy
from structent_rl.sisl.config import SISLConfig
from structent_rl.sisl.tabular.policy import TabularPolicy


def SISLPolicy(config: SISLConfig, state: State) -> Policy:
    """Construct the policy whose learner exported `state`."""
    if "state_keys" in state:
        return TabularPolicy(config, state)
    from structent_rl.sisl.neural.policy import NeuralPolicy  # Stable-Baselines3 is slow to import

    return NeuralPolicy(config, state)
