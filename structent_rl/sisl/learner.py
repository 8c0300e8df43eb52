"""Selection of the tabular or the neural learner for a SISL run."""

from gymnasium import spaces

from structent_rl.common.learner import EnvFactory, Learner, MetricTracker
from structent_rl.envs.single_agent import make_env
from structent_rl.sisl.config import SISLConfig
from structent_rl.sisl.tabular.learner import TabularSISL
from structent_rl.sisl.tabular.observations import count_observations

MAX_TABULAR_OBSERVATIONS = 2**18  # the largest observation space that is tabular by default


def SISL(
    config: SISLConfig, device: str, tracker: MetricTracker, env_factory: EnvFactory | None = None
) -> Learner:
    """Construct the learner that `config` and the environment's spaces call for."""
    if _is_tabular(config, env_factory):
        return TabularSISL(config, device, tracker, env_factory)
    from structent_rl.sisl.neural import learner  # Stable-Baselines3 is slow to import

    learner_class = learner.OptionLearner if config.uses_options else learner.PlainLearner
    return learner_class(config, device, tracker, env_factory)


def _is_tabular(config: SISLConfig, env_factory: EnvFactory | None) -> bool:
    if config.tabular is not None or config.algo != "auto":
        return bool(config.tabular)
    with make_env(env_factory or config.env, config.env_kwargs) as env:
        observation_space, action_space = env.observation_space, env.action_space
    is_small = count_observations(observation_space) <= MAX_TABULAR_OBSERVATIONS
    return is_small and isinstance(action_space, spaces.Discrete)
