"""The base class of learners that train a Stable-Baselines3 model."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecTransposeImage

from structent_rl.common.config import SB3Config
from structent_rl.common.learner import EnvFactory, Frames, Learner, MetricTracker, State
from structent_rl.common.rollout import evaluate_policy
from structent_rl.common.sb3_networks import ALGORITHMS, build_policy_kwargs, resolve_algorithm
from structent_rl.envs.resumable import ResumableEnv
from structent_rl.envs.single_agent import Env, describe_env, make_env, standardize_env

_MAX_EVALUATION_ENVS = 16
_PROGRESS_INTERVAL = 16  # vectorised steps between two updates of the progress bar
# The attributes of a Stable-Baselines3 model that training changes, besides its parameters.
_MODEL_COUNTERS = (
    *("num_timesteps", "_n_updates", "_n_calls", "exploration_rate"),
    *("_last_obs", "_last_episode_starts"),
)


class _TrackerLogger(Logger):
    """Forwards a model's losses to a `MetricTracker`."""

    def __init__(self, tracker: MetricTracker) -> None:
        super().__init__(None, [])
        self._tracker = tracker

    def record(self, key: str, value: Any, exclude: Any = None) -> None:
        if key.endswith(("loss", "_coef")) or key.startswith("sisa/"):
            self._tracker.record(key.partition("/")[2], value)


class _ProgressCallback(BaseCallback):
    def __init__(self, tracker: MetricTracker) -> None:
        super().__init__()
        self._tracker = tracker

    def _on_step(self) -> bool:
        if not self.n_calls % _PROGRESS_INTERVAL:
            self._tracker.report_progress(self.num_timesteps)
        return True


class SB3Learner(Learner):
    """Trains, evaluates and checkpoints a model.

    A subclass implements `wrap_env`, and calls `build_model` in its constructor. A replay buffer
    of its own needs a `get_arrays` method that returns its ring arrays by checkpoint key, unless
    the subclass overrides `get_buffer_state` and `set_buffer_state`.

    Attributes:
        envs: The `config.n_envs` training environments. Each wraps a result of `wrap_env`.
        algo: "dqn", "sac" or "ppo".
    """

    model: Any
    buffer: Any

    def __init__(
        self,
        config: SB3Config,
        device: str,
        tracker: MetricTracker,
        env_factory: EnvFactory | None = None,
    ) -> None:
        self.config, self.device, self.tracker = config, device, tracker
        self.callbacks: list[BaseCallback] = [_ProgressCallback(tracker)]
        self._env_source = env_factory or config.env
        self._evaluation_envs: list[Env] = []
        record_return = partial(tracker.record, "training_return")
        self.envs = [
            ResumableEnv(self.make_seeded_env(), config.seed, index, record_return)
            for index in range(config.n_envs)
        ]
        self.algo = resolve_algorithm(config, self.envs[0].action_space)

    @abstractmethod
    def wrap_env(self, env: Env) -> Env:
        """Wrap `env` so that it has the observations and actions that the method works on."""

    def make_seeded_env(self, render: bool = False) -> Env:
        """Create a wrapped environment, and reset it once with the run's seed.

        What an environment fixes at its first reset, such as a goal, is then equal in all copies.
        """
        raw_env = make_env(self._env_source, self.config.env_kwargs, render)
        try:
            self._env_description = describe_env(raw_env)
            resolve_algorithm(self.config, raw_env.action_space)
            env = self.wrap_env(standardize_env(raw_env, self._env_description))
        except ValueError:
            raw_env.close()
            raise
        env.reset(seed=self.config.seed)
        return env

    def make_evaluation_env(self, render: bool) -> Env:
        """Create an environment in which the model's greedy actions are the agent's."""
        return self.make_seeded_env(render)

    def get_buffer_capacity(self) -> int:
        """Return the replay capacity in transitions, capped by what the run can collect."""
        config = self.config
        return min(config.buffer_size, 2 * config.steps + config.rollout * config.n_envs)

    def build_model(
        self,
        envs: Sequence[Env],
        model_class: Any = None,
        policy_kwargs: Mapping[str, Any] | None = None,
        **model_kwargs: Any,
    ) -> None:
        """Create `self.model` and `self.buffer`.

        Args:
            envs: `self.envs`, or a wrapper around each of them.
            model_class: A subclass to use instead of DQN, SAC or PPO.
            policy_kwargs, model_kwargs: Additions to the arguments that the config determines.
        """
        config = self.config
        # The gradient steps per environment step do not depend on n_envs.
        train_every = min(config.train_every, config.steps)
        update_period = math.lcm(train_every, config.n_envs)  # in environment steps
        gradient_steps = update_period // train_every
        off_policy_kwargs = {
            "buffer_size": self.get_buffer_capacity(),
            "learning_starts": config.learning_starts,
            "train_freq": update_period // config.n_envs,
            "gradient_steps": gradient_steps,
        }
        # DQN updates its target network once per period, and SAC once per gradient step.
        period_tau = 1 - (1 - config.tau) ** gradient_steps if gradient_steps > 1 else config.tau
        algorithm_kwargs: dict[str, dict[str, Any]] = {
            "dqn": {
                **off_policy_kwargs,
                "tau": period_tau,
                "target_update_interval": update_period,
            },
            "sac": {
                **off_policy_kwargs,
                "tau": config.tau,
                "ent_coef": f"auto_{config.temperature}",
            },
            "ppo": {"n_steps": config.rollout},
        }
        vector_env: VecEnv = DummyVecEnv([partial(envs.__getitem__, i) for i in range(len(envs))])
        if is_image_space(vector_env.observation_space):  # or the model guesses the channel axis
            vector_env = VecTransposeImage(vector_env, skip=True)
        self.model = (model_class or ALGORITHMS[self.algo])(
            "MlpPolicy",
            vector_env,
            learning_rate=config.learning_rate,
            batch_size=config.batch_size,
            gamma=config.gamma,
            policy_kwargs={**build_policy_kwargs(config, self.algo), **(policy_kwargs or {})},
            seed=config.seed,
            device=self.device,
            **algorithm_kwargs[self.algo] | model_kwargs,
        )
        self.buffer = getattr(self.model, "replay_buffer", None)
        self.model.set_logger(_TrackerLogger(self.tracker))
        # The model's own schedule would restart at each call of `learn`.
        self.model.exploration_schedule = lambda _: max(
            config.epsilon, 1 - self.steps / config.epsilon_steps
        )

    @property
    def steps(self) -> int:  # type: ignore[override]
        """The number of environment steps taken, summed over all training environments."""
        return self.model.num_timesteps

    def train_until(self, until: int) -> None:
        """Train until `self.steps` is at least `until`."""
        self.model.learn(until - self.steps, self.callbacks, None, reset_num_timesteps=False)

    def evaluate(self, episodes: int, seed: int, frames: Frames | None = None) -> dict[str, float]:
        """Run greedy episodes, in batches unless `frames` are rendered."""
        if frames is not None:
            with self.make_evaluation_env(render=True) as env:
                return evaluate_policy([env], self._predict_batch, episodes, seed, frames=frames)
        while len(self._evaluation_envs) < min(episodes, _MAX_EVALUATION_ENVS):
            self._evaluation_envs.append(self.make_evaluation_env(render=False))
        return evaluate_policy(
            self._evaluation_envs, self._predict_batch, episodes, seed, self.config.success_return
        )

    def _predict_batch(self, observations: np.ndarray) -> np.ndarray:
        return self.model.predict(observations, deterministic=True)[0]

    def get_state(self) -> State:
        """Return the networks, optimisers, counters, replay buffer and environment states."""
        model = self.model
        return {
            "parameters": model.get_parameters(),
            "log_ent_coef": getattr(model, "log_ent_coef", None),
            "counters": {
                name: getattr(model, name) for name in _MODEL_COUNTERS if hasattr(model, name)
            },
            "action_space_rng": model.action_space.np_random.bit_generator.state,
            "buffer": None if self.buffer is None else self.get_buffer_state(),
            "envs": [env.get_state() for env in self.envs],
        }

    def set_state(self, state: State) -> None:
        """Restore the result of `get_state`."""
        model = self.model
        model.set_parameters(state["parameters"], device=self.device)
        if state["log_ent_coef"] is not None:
            with torch.no_grad():
                model.log_ent_coef.copy_(state["log_ent_coef"])
        for name in _MODEL_COUNTERS:
            if name in state["counters"]:
                setattr(model, name, state["counters"][name])
        model.action_space.np_random.bit_generator.state = state["action_space_rng"]
        if state["buffer"] is not None:
            self.set_buffer_state(state["buffer"])
        for env, env_state in zip(self.envs, state["envs"], strict=True):
            env.set_state(env_state)

    def get_buffer_state(self) -> State:
        """Return the replay buffer's write position, and the filled part of each ring array."""
        buffer = self.buffer
        arrays = {key: array[: buffer.size()] for key, array in _get_buffer_arrays(buffer).items()}
        return {"position": buffer.pos, "full": buffer.full, "arrays": arrays}

    def set_buffer_state(self, state: State) -> None:
        """Restore the result of `get_buffer_state`."""
        self.buffer.pos, self.buffer.full = state["position"], state["full"]
        for key, array in _get_buffer_arrays(self.buffer).items():
            array[: self.buffer.size()] = state["arrays"][key]

    def export_policy(self) -> State:
        """Return the unwrapped environment's spaces and the network weights, for `SB3Policy`."""
        return {**self._env_description, "weights": self.model.policy.state_dict()}

    def close(self) -> None:
        """Close the training and evaluation environments."""
        for env in (*self.envs, *self._evaluation_envs):
            env.close()


def _get_buffer_arrays(buffer: Any) -> dict[str, np.ndarray]:
    if not isinstance(buffer, ReplayBuffer):
        return buffer.get_arrays()
    return {
        "observations": buffer.observations,
        "next_observations": buffer.next_observations,
        "actions": buffer.actions,
        "rewards": buffer.rewards,
        "dones": buffer.dones,
        "timeouts": buffer.timeouts,
    }
