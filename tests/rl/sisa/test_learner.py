import gymnasium as gym
import pandas as pd
import pytest
from pytest import approx

import structent
import structent_rl as rl
from structent_rl.runs.grids import DMC_TASKS
from structent_rl.runs.training import open_learner
from structent_rl.sisa import stages
from tests.rl.helpers import (
    are_states_equal,
    interrupt_at_checkpoint,
    load_run_outcome,
    run_policy_episodes,
)

GRIDWORLD = "structent_rl/VisualGridworld-v0"
SMALL = {"steps": 30, "learning_starts": 10, "batch_size": 16, "strides": (2,), "tree_every": 1}
SMALL |= {"pretrain_updates": 2, "finetune_updates": 2, "evaluations": 1, "eval_episodes": 1}


@pytest.mark.parametrize("sign", [1, 0, -1])
def test_offline_training_recovers_the_cells_only_by_minimising_the_loss(
    tmp_path, monkeypatch, sign
):
    forward = stages.StagedLoss.forward
    monkeypatch.setattr(stages.StagedLoss, "forward", lambda *args: sign * forward(*args))
    settings = {"pretrain_updates": 300, "finetune_updates": 50, "abstract_updates": 50}
    settings |= {"offline_steps": 4000, "offline_batch_size": 256, "tree_batch_size": 64}
    env_kwargs = {"size": 3, "noise": 0.08, "max_episode_steps": 20}
    row = rl.train(
        "sisa", GRIDWORLD, tmp_path, env_kwargs=env_kwargs, steps=600, evaluations=1, **settings
    )
    assert (row["ami"] > 0.75 and row["return"] > -3) == (sign == 1)


@pytest.mark.parametrize(
    ("settings", "expected_losses"),
    [
        ({}, "inverse contrast smoothness finetune"),
        ({"finetune_weight": 0, "abstract_weight": 1}, "inverse contrast smoothness abstract"),
        (
            {"objective": "reconstruction", "K": 3, "abstract_weight": 1},
            "reconstruction finetune abstract",
        ),
        (
            {"objective": "dynamics", "similarity": "hilbert", "pretrain_updates": 99},
            "inverse prediction similarity",
        ),
        ({"preset": "paper"}, "inverse prediction finetune abstract"),
        ({"flat": True}, ""),
    ],
)
def test_each_variant_records_its_own_losses(tmp_path, settings, expected_losses):
    row = rl.train("sisa", "Dot-v0", tmp_path, **SMALL | settings)
    losses = {name.removesuffix("_loss") for name in row if name.endswith("_loss")}
    assert losses == {"actor", "critic", *expected_losses.split()}


@pytest.mark.parametrize("shuffle_tree", [False, True])
def test_the_paper_preset_builds_its_tree_with_algorithms_1_and_2(
    tmp_path, monkeypatch, shuffle_tree
):
    calls, compute_loss = [], stages.compute_clustering_loss

    def record_and_compute(z, levels):
        calls.append((z.detach(), levels[0].parent.tolist()))
        return compute_loss(z, levels)

    monkeypatch.setattr(stages, "compute_clustering_loss", record_and_compute)
    rl.train("sisa", "Dot-v0", tmp_path, preset="paper", shuffle_tree=shuffle_tree, **SMALL)
    z, labels = calls[-1]
    assert len(z) == 2 * SMALL["batch_size"]
    graph = structent.knn_graph(z, "minimum", "pearson", absolute=True)
    expected = structent.optimize(graph, 2, False, method="stretch-compress").labels()
    assert (labels == expected.tolist()) != shuffle_tree


@pytest.mark.parametrize(("flat", "n_envs"), [(False, 2), (True, 1)])
def test_sac_learns_from_cropped_images(tmp_path, flat, n_envs):
    settings = {"steps": 350, "learning_starts": 100, "train_every": 1, "batch_size": 32}
    settings |= {"gamma": 0.5, "strides": (2,), "width": 8, "crop": 11, "pretrain_updates": 100}
    row = rl.train("sisa", "Dot-v0", tmp_path, flat=flat, n_envs=n_envs, evaluations=1, **settings)
    assert row["return"] > 9.5  # standing still returns 6


@pytest.mark.parametrize("continuous", [False, True], ids=["dqn", "sac"])
def test_a_run_with_several_image_envs_resumes_exactly(tmp_path, monkeypatch, continuous):
    settings = SMALL | {"steps": 60, "evaluations": 2, "n_envs": 3, "buffer_size": 27, "n_steps": 2}
    settings["env_kwargs"] = {"continuous": continuous}
    uninterrupted, resumed = tmp_path / "uninterrupted", tmp_path / "resumed"
    rl.train("sisa", "Dot-v0", uninterrupted, **settings)
    with monkeypatch.context() as patch:
        interrupt_at_checkpoint(patch, 2)
        with pytest.raises(KeyboardInterrupt):
            rl.train("sisa", "Dot-v0", resumed, **settings)
    rl.resume(resumed)
    outcome = load_run_outcome(resumed)
    assert are_states_equal(load_run_outcome(uninterrupted), outcome)
    assert (outcome[0]["encoder_optimizer"] is None) == continuous


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize(
    ("env", "settings"),
    [
        ("Dot-v0", {"crop": 11}),
        ("Dot-v0", {"env_kwargs": {"continuous": False}}),
        ("Pendulum-v1", {"algo": "ppo", "rollout": 16}),
        ("Taxi-v4", {"env_kwargs": {"max_episode_steps": 20}}),
        ("CartPole-v1", {"offline_steps": 50, "offline_batch_size": 16, "abstract_updates": 1}),
    ],
)
def test_a_loop_with_the_loaded_policy_reproduces_the_evaluation(tmp_path, env, settings, flat):
    rl.train("sisa", env, tmp_path, flat=flat, **SMALL | settings)
    user_env = gym.make(env, **settings.get("env_kwargs", {}))
    mean_return = run_policy_episodes(rl.load_policy(tmp_path), user_env, episodes=3, seed=0)
    assert mean_return == approx(rl.evaluate(tmp_path, 3)["return"], rel=1e-4)


@pytest.mark.parametrize("env", DMC_TASKS)
def test_each_control_task_trains_from_pixels(tmp_path, env):
    pytest.importorskip("dm_control")
    settings = {"steps": 16, "learning_starts": 10, "batch_size": 8, "tree_every": 2}
    settings |= {"pretrain_updates": 1, "evaluations": 1, "eval_episodes": 1}
    rl.train("sisa", env, tmp_path, env_kwargs={"repeat": 100}, **settings)
    assert pd.read_csv(tmp_path / "metrics.csv")["length"].tolist() == [10]
    with open_learner(tmp_path) as (learner, _):
        assert learner.buffer.frames[0, :16].std(axis=0).max() > 10
        assert not learner.buffer.terminated.any()
