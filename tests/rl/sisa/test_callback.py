import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.env_util import make_vec_env

import structent_rl as rl
from structent_rl.sisa.stages import StagedLoss

POLICY_KWARGS = {
    "features_extractor_class": rl.Encoder,
    "features_extractor_kwargs": {"strides": [2]},
}


class StepCounter(gym.Env):
    """Observes the step number, as a vector or an image. Each reward is 1."""

    def __init__(self, shape=(1,), dtype=np.float32, continuous=False):
        self.observation_space = gym.spaces.Box(0, 255, shape, dtype)
        self.action_space = gym.spaces.Box(-1, 1) if continuous else gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.time = -1
        return self.step(None)[0], {}

    def step(self, action):
        self.time += 1
        observation = np.full_like(self.observation_space.low, self.time)
        return observation, 1.0, self.time == 20, False, {}


@pytest.fixture
def batches(monkeypatch):
    """Every `TransitionBatch` that a `StagedLoss` receives."""
    recorded, forward = [], StagedLoss.forward

    def record_and_forward(self, batch, logger):
        recorded.append(batch)
        return forward(self, batch, logger)

    monkeypatch.setattr(StagedLoss, "forward", record_and_forward)
    return recorded


@pytest.mark.parametrize(
    ("model_class", "env", "options", "expected_updates"),
    [
        (DQN, "CartPole-v1", {"learning_starts": 50}, 10),
        (DQN, "FrozenLake-v1", {"learning_starts": 50}, 10),
        (SAC, "Pendulum-v1", {"learning_starts": 50, "train_freq": 16}, 12),
        (PPO, "Pendulum-v1", {"n_steps": 64, "n_epochs": 1}, 16),
        (PPO, "Dot-v0", {"n_steps": 64, "n_epochs": 1}, 16),
    ],
)
def test_the_callback_trains_only_the_encoder(model_class, env, options, expected_updates):
    envs = make_vec_env(env, 2, env_kwargs={"render_mode": None})
    options = {"policy_kwargs": dict(POLICY_KWARGS), "seed": 0, "device": "cpu", **options}
    model = model_class("MlpPolicy", envs, learning_rate=0.0, **options)
    initial = {name: parameter.clone() for name, parameter in model.policy.named_parameters()}
    callback = rl.SISACallback(
        8, 32, pretrain_updates=2, finetune_updates=2, tree_every=4, abstract_weight=1
    )
    model.learn(128, callback)
    for name, parameter in model.policy.named_parameters():
        if "target" not in name:
            assert torch.equal(parameter, initial[name]) == ("features_extractor" not in name), name
    assert callback.trainer.staged_losses[0].update_count == expected_updates


def test_the_callback_trains_on_single_steps_when_the_model_uses_five(batches):
    options = {"n_steps": 5, "learning_starts": 20, "policy_kwargs": dict(POLICY_KWARGS)}
    model = DQN("MlpPolicy", StepCounter(), device="cpu", **options)
    model.learn(40, rl.SISACallback())
    assert len(batches) == 5
    for batch in batches:
        assert (batch.next_observation - batch.observation == 1).all()
        assert (batch.reward == 1).all()
    assert model.replay_buffer.sample(64).rewards.max() > 4.5


@pytest.mark.parametrize("continuous", [False, True], ids=["dqn", "sac"])
def test_a_run_trains_its_encoder_on_single_steps_when_n_steps_is_3(batches, continuous, tmp_path):
    settings = {"steps": 40, "learning_starts": 20, "strides": (2,), "batch_size": 16}
    settings |= {"n_steps": 3, "evaluations": 1, "eval_episodes": 1}
    rl.train("sisa", lambda: StepCounter((1, 8, 8), np.uint8, continuous), tmp_path, **settings)
    assert len(batches) == 10
    for batch in batches:
        newest_frame_change = 255 * (batch.next_observation - batch.observation)[:, -1]
        assert (newest_frame_change.round() == 1).all()
        assert (batch.reward == 1).all()


@pytest.mark.parametrize(("normalize_images", "scale"), [(True, 255), (False, 1)])
def test_the_callback_scales_images_as_the_policy_does(batches, normalize_images, scale):
    policy_kwargs = POLICY_KWARGS | {"normalize_images": normalize_images}
    env = StepCounter((1, 8, 8), np.uint8)
    model = PPO(
        "MlpPolicy", env, n_steps=8, batch_size=8, policy_kwargs=policy_kwargs, device="cpu"
    )
    model.learn(8, rl.SISACallback(8, 4))
    (batch,) = batches
    assert (batch.next_observation - batch.observation).numpy() == pytest.approx(1 / scale, 1e-4)


def test_a_parameterless_extractor_and_an_unknown_setting_are_rejected():
    with pytest.raises(ValueError, match="features_extractor_class"):
        DQN("MlpPolicy", "CartPole-v1").learn(8, rl.SISACallback())
    with pytest.raises(ValueError, match="objektive"):
        rl.SISACallback(objektive="markov")
