import numpy as np
import pytest
from pytest import approx

import structent_rl as rl
from structent_rl.envs.multiagent.factory import make_multiagent_env
from structent_rl.envs.seeds import derive_seeds
from tests.rl.envs.multiagent.toy_envs import ENV_ID, TupleCues, parallel_env, requires_smax

pytest.importorskip("pettingzoo")

SMALL = {"steps": 200, "update_every": 8, "discover_every": 4, "n_envs": 4, "evaluations": 1}


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize("game", ["Dials", "Heterogeneous"])
def test_a_pettingzoo_loop_reproduces_the_evaluation(game, flat, tmp_path):
    rl.train("sird", ENV_ID, tmp_path, env_kwargs={"game": game}, flat=flat, **SMALL)
    policy, env, total_reward = rl.load_policy(tmp_path), parallel_env(game), 0
    for seed in derive_seeds(20, 0):
        observations, infos = env.reset(seed=seed)
        policy.reset()
        while env.agents:
            masks = {agent: infos[agent].get("action_mask") for agent in env.agents}
            actions = policy.predict({agent: observations[agent] for agent in env.agents}, masks)
            observations, rewards, _, _, infos = env.step(actions)
            total_reward += sum(rewards.values()) / 2
    assert total_reward / 20 == approx(rl.evaluate(tmp_path, 20)["return"])


def test_a_policy_trained_on_tuple_spaces_returns_the_optimal_tuple(tmp_path):
    rl.train("sird", TupleCues, tmp_path, **SMALL | {"steps": 800, "gamma": 0.5})
    policy = rl.load_policy(tmp_path)
    for cues in np.ndindex(3, 3):
        observation = tuple(cue + 1 for cue in cues)
        policy.reset()
        assert policy.predict(observation) == observation
    assert policy.predict((1, 1), [[0, 1, 0], [0, 0, 1]]) == (2, 3)


@requires_smax
def test_a_smax_loop_reproduces_the_evaluation(tmp_path):
    rl.train("sird", "smax/2s3z", tmp_path, eval_episodes=1, **SMALL | {"update_every": 30})
    policy, env = rl.load_policy(tmp_path), make_multiagent_env("smax/2s3z", {}, 4)
    step, total_reward = env.reset(derive_seeds(1, 0)), 0
    while not (step.terminated | step.truncated):
        observations = dict(zip(env.spec.agent_names, step.observations[0], strict=True))
        actions = policy.predict(observations | {"world_state": step.state}, step.available[0])
        step = env.step(np.array([list(actions.values())]), np.array([True]))
        total_reward += step.reward.item()
    assert 0 < total_reward == approx(rl.evaluate(tmp_path)["return"])


def test_invalid_observations_and_masks_are_rejected(tmp_path):
    rl.train("sird", ENV_ID, tmp_path, env_kwargs={"game": "Heterogeneous"}, **SMALL | {"steps": 8})
    policy = rl.load_policy(tmp_path)
    for arguments, message in [
        (({"b": 1},), "action_masks is required"),
        (({"c": 1}, {"b": [1, 1]}), r"observation names none of the agents \['a', 'b'\]"),
        (([1], {"b": [1, 1]}), "observation has 1 entries, but there are 2 agents"),
        (({"b": 1}, {"b": [1, 1, 1]}), r"mask of b has shape \(3,\), but the agent has 2"),
        (({"a": {"observation": [0]}}, {"a": None}), "observation of a has 1 values"),
    ]:
        with pytest.raises(ValueError, match=message):
            policy.predict(*arguments)
