import numpy as np
import pytest
import torch
from pytest import approx

import structent
from structent_rl.common.learner import MetricTracker
from structent_rl.envs.multiagent.factory import make_multiagent_env
from structent_rl.runs import global_rng
from structent_rl.runs.methods import build_config
from structent_rl.runs.training import evaluate, open_learner, resume, train
from structent_rl.sird.learner import SIRD
from structent_rl.sird.rollout import run_episodes
from tests.rl.envs.multiagent.toy_envs import ENV_ID, requires_smax
from tests.rl.helpers import are_states_equal, interrupt_at_checkpoint, load_run_outcome

pytest.importorskip("pettingzoo")

SMALL = {"hidden": 32, "gru_width": 8, "mixer_width": 8, "n_envs": 8, "target_every": 10}
DIALS = {"game": "Dials", "steps": 4}


def train_learner(env_kwargs, preset="laptop", **settings):
    """Return a trained learner whose tracker holds the metrics of the last tenth of the run."""
    config = build_config("sird", ENV_ID, preset, {**SMALL, "env_kwargs": env_kwargs, **settings})
    with global_rng.use_seed(config.seed):
        learner = SIRD(config, "cpu", MetricTracker())
        learner.train_until(config.steps * 9 // 10)
        learner.tracker.pop_means()
        learner.train_until(config.steps)
    return learner


def collect_episodes(learner, seeds, **options):
    return run_episodes(learner.env, learner.model, learner.config, seeds, **options).episodes


@pytest.mark.parametrize("algo", ["qmix", "qplex"])
def test_the_known_action_groups_are_discovered_and_used(algo):
    settings = {"learning_rate": 0.01, "discover_every": 50, "selector_every": 1, "gamma": 0.5}
    learner = train_learner(DIALS, algo=algo, steps=3200, update_every=16, **settings)
    assert learner.model.roles.labels.tolist() == [0, 1, 2] * 4
    assert learner.model.roles.masks.sum(dim=1).tolist() == [4, 4, 4]
    assert learner.evaluate(32, 0)["return"] > 3.8  # the optimum is 4; random actions give 4/3
    assert learner.tracker.pop_means()["role_loss"] < 0.15


@pytest.mark.parametrize(("basic_count", "expect_equal"), [(12, True), (11, False)])
def test_a_run_equals_the_flat_run_if_every_action_is_basic(basic_count, expect_equal):
    settings = {"steps": 320, "update_every": 8, "discover_every": 5}
    settings["basic_actions"] = list(range(basic_count))
    with_roles, flat = (train_learner(DIALS, flat=flat, **settings) for flat in (False, True))
    is_equal = torch.allclose(with_roles.model.head.weight, flat.model.head.weight, atol=1e-6)
    assert is_equal == expect_equal


@pytest.mark.parametrize(("algo", "payoff"), [("qmix", 0), ("qplex", 8)])
def test_qplex_solves_the_matrix_game_that_qmix_cannot(algo, payoff):
    settings = {"epsilon": 1, "update_every": 2, "batch_size": 64, "learning_rate": 0.01}
    learner = train_learner(
        {"game": "Matrix"}, algo=algo, flat=True, steps=600, mixer_width=32, **settings
    )
    assert learner.evaluate(1, 0)["return"] == payoff


@pytest.mark.parametrize(
    ("env_kwargs", "episode_limit", "expected_value"),
    [({"steps": 5}, 99, 10), ({"steps": 50}, 5, 10), ({"steps": 5, "terminates": True}, 99, 4.1)],
    ids=["truncated", "episode_limit", "terminated"],
)
def test_only_termination_stops_bootstrapping(env_kwargs, episode_limit, expected_value):
    settings = {"gamma": 0.9, "update_every": 5, "learning_rate": 0.02, "batch_size": 4}
    learner = train_learner(
        env_kwargs, flat=True, steps=1000, episode_limit=episode_limit, **settings
    )
    model, batch = learner.model, learner.buffer.sample_sequences(1, 12, 1, "cpu")
    assert batch.lengths.item() == 5
    features = model.encoder(model.input_scaler(batch.inputs), batch.gru_states[0])[0]
    max_values = model.compute_action_values(features)[0, 0, :, 0].amax(-1)
    initial_value = model.mixer(max_values, model.state_scaler(batch.states[0, 0]))
    assert initial_value.item() == approx(expected_value, abs=0.6)


@pytest.mark.parametrize("flat", [False, True])
def test_openings_solve_a_task_that_epsilon_greedy_exploration_does_not(flat):
    settings = {"steps": 4000, "update_every": 16, "learning_rate": 0.01, "explore_share": 0.1}
    without_openings, with_openings = (
        train_learner({"game": "Corridor"}, flat=flat, opening_share=share, **settings)
        for share in (0, 0.8)
    )
    assert with_openings.evaluate(1, 0)["return"] == 1 > without_openings.evaluate(1, 0)["return"]


def test_an_opening_obeys_the_action_masks():
    learner = train_learner({"game": "Heterogeneous"}, steps=1, n_envs=200, opening_steps=3)
    actions = collect_episodes(learner, range(200), epsilon=1, opening_probability=1).actions
    assert set(actions[:, :, 0].ravel()) == {0, 2}  # the environment asserts those of "b"


def test_all_agents_repeat_the_opening_action():
    learner = train_learner({"steps": 5}, steps=1, n_envs=600, opening_steps=3)
    actions = collect_episodes(learner, range(600), epsilon=1, opening_probability=0.6).actions
    repeat_rates = (actions == actions[0, :, :1]).all(axis=-1).cumprod(axis=0).mean(axis=1)
    # Random agents agree with probability 1/3 in the first step, and repeat it with 1/9 per step.
    assert repeat_rates[:4] == approx([0.733, 0.437, 0.226, 0.025], abs=0.06)


def test_a_stored_gru_state_reproduces_the_features_of_the_full_episode():
    learner = train_learner(DIALS, steps=1)
    model, episodes = learner.model, collect_episodes(learner, [0])
    inputs = model.input_scaler(torch.tensor(episodes.inputs))
    gru_states = torch.tensor(episodes.gru_states)
    expected = model.encoder(inputs, torch.zeros_like(gru_states[0]))[0][2:]
    assert torch.allclose(model.encoder(inputs[2:], gru_states[2])[0], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("env", "overrides"),
    [
        (ENV_ID, {"env_kwargs": DIALS, "algo": "qplex", "grouping": "kmeans"}),
        (ENV_ID, {"env_kwargs": {"game": "Heterogeneous"}, "flat": True, "optimizer": "rmsprop"}),
        (
            "pettingzoo/mpe2.simple_spread_v4",
            {"env_kwargs": {"max_cycles": 5}, "K": 3, "basic_actions": [0]},
        ),
        pytest.param("smax/2s3z", {"steps": 600, "update_every": 30}, marks=requires_smax),
    ],
)
def test_a_resumed_run_equals_an_uninterrupted_run(env, overrides, tmp_path, monkeypatch):
    if "mpe2" in env:
        pytest.importorskip("mpe2")
    make_multiagent_env(env, {}, 1).close()  # importing JaxMARL changes NumPy's global generator
    settings = SMALL | {"steps": 160, "update_every": 8, "discover_every": 4, "n_envs": 4}
    settings |= {"batch_size": 4, "evaluations": 2, "eval_episodes": 2}
    settings |= {"episode_limit": 30, "buffer_size": 70, **overrides}
    uninterrupted, resumed = tmp_path / "uninterrupted", tmp_path / "resumed"
    final_row = train("sird", env, uninterrupted, **settings)
    with monkeypatch.context() as patch:
        interrupt_at_checkpoint(patch, 2)
        with pytest.raises(KeyboardInterrupt):
            train("sird", env, resumed, **settings)
    assert 0 < evaluate(resumed)["steps"] < final_row["steps"]
    resume(resumed)
    assert are_states_equal(load_run_outcome(uninterrupted), load_run_outcome(resumed))


def test_success_is_the_fraction_of_successful_episodes(monkeypatch):
    learner = train_learner({"game": "Heterogeneous"}, steps=1, n_envs=4)
    assert learner.evaluate(6, 0)["success"] == 1
    step_env = learner.env.step

    def step_with_first_episode_failing(actions, running):
        step = step_env(actions, running)
        step.success[0] = 0
        return step

    monkeypatch.setattr(learner.env, "step", step_with_first_episode_failing)
    assert learner.evaluate(6, 0)["success"] == approx(4 / 6)  # one in each batch of 4 and 2


@requires_smax
def test_a_smax_run_gives_a_gif_and_figures_of_its_roles(tmp_path):
    settings = {"steps": 400, "n_envs": 4, "discover_every": 2, "evaluations": 1}
    train("sird", "smax/2s3z", tmp_path, eval_episodes=1, tolerance=0, **settings)
    evaluate(tmp_path, gif=tmp_path / "battle.gif")
    assert (tmp_path / "battle.gif").read_bytes().startswith(b"GIF")
    with open_learner(tmp_path) as (learner, _):
        figures, roles = learner.create_figures(), learner.model.roles
        episodes = collect_episodes(learner, [0])
    assert roles.role_count > 1
    assert roles.masks[:, :5].all()
    role_image = figures["roles"].axes[0].images[0].get_array()
    assert (role_image[..., 3] == 1).sum(axis=1).tolist() == roles.membership.sum(dim=1).tolist()
    episode_image = figures["roles-episode"].axes[0].images[0].get_array()
    assert np.array_equal(episode_image[..., 3], episodes.alive[:-1, 0].T)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"algo": "vdn"}, "algo"),
        ({"K": 1}, "K=1"),
        ({"basic_actions": [3]}, "basic action 3 is out of range"),
        ({"buffer_size": 100}, "must exceed episode_limit"),
        ({"sequence_length": 2, "role_steps": 3}, "at least role_steps"),
        ({"absolute": True, "metric": "gaussian"}, "absolute=true needs"),
    ],
)
def test_invalid_settings_are_rejected(settings, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        train("sird", ENV_ID, tmp_path, **settings)


def test_the_paper_preset_discovers_roles_with_algorithms_1_and_2():
    learner = train_learner(DIALS, "paper", steps=64, update_every=8, discover_every=8)
    config, roles = learner.config, learner.model.roles
    graph = structent.knn_graph(roles.representations, "minimum", "pearson", absolute=True)
    expected = structent.optimize(graph, 2, False, method="stretch-compress").labels()
    assert roles.labels.tolist() == expected.tolist()
    assert (config.optimizer, config.learning_rate, config.gamma) == ("rmsprop", 5e-4, 0.99)
    assert roles.representations.shape[1] == 20
