"""Episodes without learning: evaluation, and random data collection."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium.error import DependencyNotInstalled

from structent_rl.common.learner import Frames
from structent_rl.envs.seeds import derive_seeds
from structent_rl.envs.single_agent import Env
from structent_rl.envs.transitions import Transitions

_DEFAULT_STEP_LIMIT = 10_000  # per evaluation episode, if the environment declares no limit


def evaluate_policy(
    envs: Sequence[Env],
    policy: Callable[[np.ndarray], Any],
    episodes: int,
    seed: int,
    success_return: float | None = None,
    frames: Frames | None = None,
) -> dict[str, float]:
    """Return the mean "return", "length" and, where defined, "success" of `policy`.

    Args:
        envs: Copies of one environment, which run their episodes in lockstep.
        policy: Maps a batch of observations to a batch of actions.
        episodes: The number of episodes, which are reset with `derive_seeds(episodes, seed)`.
        success_return: The minimum return of a success. By default, an episode succeeds if
            `info["is_success"]` or `info["success"]` is true at any step.
        frames: If given, receives an image of `envs[0]` at each step.
    """
    seeds = derive_seeds(episodes, seed)
    returns, lengths = np.zeros(episodes), np.zeros(episodes)
    successes: dict[int, bool] = {}
    has_step_limit = envs[0].spec is not None and envs[0].spec.max_episode_steps is not None
    step_limit = np.inf if has_step_limit else _DEFAULT_STEP_LIMIT
    for first_episode in range(0, episodes, len(envs)):
        env_by_episode = dict(zip(range(first_episode, episodes), envs, strict=False))
        observations = {
            episode: env.reset(seed=seeds[episode])[0] for episode, env in env_by_episode.items()
        }
        while observations:
            if frames is not None:
                frames.append(_render_frame(envs[0]))
            actions = policy(np.stack(list(observations.values())))
            for episode, action in zip(list(observations), actions, strict=True):
                env = env_by_episode[episode]
                observations[episode], reward, terminated, truncated, info = env.step(action)
                returns[episode] += float(reward)
                lengths[episode] += 1
                if (is_success := info.get("is_success", info.get("success"))) is not None:
                    successes[episode] = successes.get(episode, False) or bool(is_success)
                if terminated or truncated or lengths[episode] >= step_limit:
                    del observations[episode]
    if frames is not None:
        frames.append(_render_frame(envs[0]))
    scores = {"return": float(returns.mean()), "length": float(lengths.mean())}
    if success_return is not None:
        scores["success"] = float((returns >= success_return).mean())
    elif successes:
        scores["success"] = sum(successes.values()) / episodes
    return scores


def collect_random_transitions(
    env: Env, steps: int, seed: int
) -> tuple[Transitions, list[dict[str, Any]]]:
    """Take `steps` uniformly random actions. Returns the transitions and each step's info."""
    env.action_space.seed(seed)
    observation, rows, infos = np.array(env.reset(seed=seed)[0]), [], []
    for _ in range(steps):
        action = env.action_space.sample()
        next_observation, reward, terminated, truncated, info = env.step(action)
        rows.append(
            (observation, action, reward, np.array(next_observation), terminated, truncated)
        )
        infos.append(info)
        observation = np.array(env.reset()[0] if terminated or truncated else next_observation)
    return Transitions.from_rows(rows), infos


def _render_frame(env: Env) -> np.ndarray:
    try:
        frame: Any = env.render() if env.render_mode == "rgb_array" else None
    except DependencyNotInstalled as error:  # not a subclass of ImportError
        raise ModuleNotFoundError(str(error)) from None
    if frame is None:
        raise ValueError('the environment cannot render with render_mode="rgb_array"')
    return np.array(frame)
