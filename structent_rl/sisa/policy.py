"""A trained SISA policy, or its flat counterpart."""

from typing import Any

from structent_rl.common.learner import State
from structent_rl.common.sb3_policy import SB3Policy
from structent_rl.envs.single_agent import Env
from structent_rl.sisa.config import SISAConfig
from structent_rl.sisa.observations import build_encoder_policy_kwargs, wrap_for_encoder


class SISAPolicy(SB3Policy):
    """Stacks or flattens raw observations as in training, and acts through the encoder."""

    config: SISAConfig

    def wrap_env(self, env: Env, state: State) -> Env:
        return wrap_for_encoder(env, self.config)

    def get_policy_kwargs(self) -> dict[str, Any]:
        return build_encoder_policy_kwargs(self.config, self.algo)
