"""The trained policy of the neural agent."""

from structent_rl.common.learner import State
from structent_rl.common.sb3_policy import SB3Policy
from structent_rl.envs.single_agent import Env
from structent_rl.sisl.config import SISLConfig
from structent_rl.sisl.neural.high_level import HighLevel
from structent_rl.sisl.neural.networks import add_skip_connections
from structent_rl.sisl.neural.observations import ScaledEnv
from structent_rl.sisl.neural.option_env import OptionEnv


class NeuralPolicy(SB3Policy):
    """Scales raw observations, and runs the greedy options on the network."""

    config: SISLConfig

    def __init__(self, config: SISLConfig, state: State) -> None:
        super().__init__(config, state)
        if config.skip_connections:
            add_skip_connections(self._network)

    def wrap_env(self, env: Env, state: State) -> Env:
        """Apply the scaling and, unless the learner was the plain flat one, the high level."""
        scaled_env = ScaledEnv(env)
        if not self.config.uses_options:
            return scaled_env
        high_level = HighLevel(scaled_env, self.config)
        high_level.set_state(state["high_level"])
        return OptionEnv(scaled_env, high_level)
