import numpy as np
import pytest
from pytest import approx

from structent_rl.envs.multiagent.factory import make_multiagent_env
from structent_rl.envs.multiagent.smax import make_smax_env
from tests.rl.envs.multiagent.toy_envs import requires_smax

pytestmark = requires_smax


def run_battles(env, select_actions, seeds):
    """Return the final step and the return of each episode."""
    step, final_steps = env.reset(seeds), {}
    running, returns = np.ones(len(seeds), bool), np.zeros(len(seeds))
    while running.any():
        assert step.available.any(axis=2).all()
        step = env.step(select_actions(step), running)
        returns += step.reward * running
        for episode in np.flatnonzero(running & (step.terminated | step.truncated)):
            final_steps[episode] = step._make(field[episode] for field in step)
            running[episode] = False
    return [(final_steps[episode], returns[episode]) for episode in range(len(seeds))]


def test_success_coincides_with_the_win_bonus():
    def attack_last_enemy(step):
        attacks = step.available[..., 5:]
        return np.where(attacks.any(axis=2), 9 - attacks[..., ::-1].argmax(axis=2), 4)

    env = make_multiagent_env("smax/2s3z", {}, 4)
    results = [
        result
        for first_seed in range(0, 40, 4)
        for result in run_battles(env, attack_last_enemy, range(first_seed, first_seed + 4))
    ]
    assert {bool(step.success) for step, _ in results} == {True, False}
    for step, episode_return in results:
        assert step.success == (episode_return == approx(2, abs=1e-4))
        assert step.terminated != step.truncated
        assert step.truncated == (step.alive.any() and not step.success)
        assert (step.available[~step.alive] == (np.arange(10) == 4)).all()


def test_an_episode_depends_only_on_its_seed():
    def move_east(step):
        return np.where(step.alive, 1, 4)

    env = make_multiagent_env("smax/2s3z", {}, 4)
    ((single, _),) = run_battles(env, move_east, [7])
    (other, _), (batched, _) = run_battles(env, move_east, [8, 7])
    assert (single.state == batched.state).all()
    assert (env.reset([7]).state != env.reset([8]).state).any()
    assert other.terminated


def test_the_large_map_has_32_actions_and_three_standard_enemy_types():
    env = make_smax_env("3c_vs_27", {})
    assert (env.num_allies, env.num_ally_actions) == (3, 32)
    health = np.asarray(env.unit_type_health[env.scenario])
    assert health.tolist() == [260] * 3 + [35] * 9 + [45] * 9 + [150] * 9


@pytest.mark.parametrize(
    ("env", "env_kwargs", "message"),
    [
        ("smax/MMM2", {}, "the SMAX map must be one of .*'2s3z'"),
        ("smax/2s3z", {"colour": 1}, "SMAX rejects env_kwargs"),
        ("smax/2s3z", {"action_type": "continuous"}, "discrete actions"),
    ],
)
def test_unknown_maps_and_arguments_are_rejected(env, env_kwargs, message):
    with pytest.raises(ValueError, match=message):
        make_multiagent_env(env, env_kwargs, 4)
