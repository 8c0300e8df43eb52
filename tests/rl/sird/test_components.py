import itertools

import numpy as np
import pytest
import torch
from pytest import approx

from structent_rl.envs.multiagent.interface import MultiAgentSpec
from structent_rl.sird.config import SIRDConfig
from structent_rl.sird.losses import BatchLosses
from structent_rl.sird.mixers import MIXERS
from structent_rl.sird.model import SIRDModel
from structent_rl.sird.replay import EpisodeBatch, EpisodeBuffer
from structent_rl.sird.returns import compute_lambda_returns
from structent_rl.sird.roles import Roles
from structent_rl.sird.rollout import Actor

SPEC = MultiAgentSpec(("a", "b", "c"), tuple("0123"), observation_size=5, state_size=6)
for_each_algo = pytest.mark.parametrize("algo", MIXERS)


@pytest.fixture(autouse=True)
def _seed_torch():
    torch.manual_seed(0)


def make_mixer(algo, **settings):
    return MIXERS[algo](SPEC, SIRDConfig(env="", mixer_width=8, **settings))


@for_each_algo
def test_mixing_is_monotonic(algo):
    values = (5 * torch.randn(500, 3)).requires_grad_()
    make_mixer(algo)(values, 3 * torch.randn(500, 6)).sum().backward()
    assert (values.grad >= 0).all()
    assert (values.grad > 0).float().mean() > 0.9


def test_only_the_relu_mixer_is_constant_for_very_low_values():
    values, state = torch.tensor([[-20.0] * 3, [-40.0] * 3]), torch.zeros(2, 6)
    mixers = {name: make_mixer("qmix", mixer_activation=name).double() for name in ("relu", "elu")}
    changes = {
        name: mixer(values.double(), state.double()).diff() for name, mixer in mixers.items()
    }
    assert changes["elu"] < changes["relu"] == 0


@for_each_algo
def test_the_best_joint_action_consists_of_the_greedy_actions(algo):
    mixer = make_mixer(algo).double()
    joint_actions = torch.tensor(list(itertools.product(range(4), repeat=3)))
    choices = torch.nn.functional.one_hot(joint_actions)
    for _ in range(50):
        values, state = torch.randn(3, 4).double(), torch.randn(6).double()
        max_values, greedy_actions = values.max(-1)
        chosen_values = values[range(3), joint_actions]
        joint_values = mixer.mix_chosen(chosen_values, max_values, choices, state.expand(64, -1))
        assert joint_actions[joint_values.argmax()].tolist() == greedy_actions.tolist()
        assert joint_values.max().item() == approx(mixer(max_values, state).item())


@pytest.mark.parametrize("interval", [1, 2, 3])
@pytest.mark.parametrize("td_lambda", [0, 0.6, 1])
def test_lambda_returns_match_the_recursive_definition(interval, td_lambda):
    lengths, gamma = [7, 6, 1, 4], 0.9
    rewards, values = torch.randn(8, 4), torch.randn(-(-7 // interval) + 1, 4)
    returns, valid = compute_lambda_returns(
        rewards, values, torch.tensor(lengths), interval, gamma, td_lambda
    )
    for episode, length in enumerate(lengths):
        decision_count = -(-length // interval)
        assert valid[:, episode].tolist() == [row < decision_count for row in range(len(valid))]
        expected = values[decision_count, episode]
        for decision in reversed(range(decision_count)):
            expected = td_lambda * expected + (1 - td_lambda) * values[decision + 1, episode]
            start = decision * interval
            for time in reversed(range(start, min(start + interval, length))):
                expected = rewards[time, episode] + gamma * expected
            assert returns[decision, episode].item() == approx(expected.item(), abs=1e-5)


def make_two_role_model(algo="qmix"):
    """Return a model whose roles are the actions {0, 1} and {2, 3}, and its config."""
    config = SIRDConfig(env="", algo=algo, hidden=8, gru_width=4, action_dim=2, mixer_width=4)
    model, labels = SIRDModel(SPEC, config), np.array([0, 0, 1, 1])
    points = np.array([[1, 0], [1, 0.2], [0, 1], [0.2, 1]], np.float32)
    model.roles.set_roles(Roles(labels, points[::2], labels == np.array([[0], [1]])), points)
    return model, config


def make_random_batch():
    """Return episodes of 6 and 3 steps, in which agent 2 is dead from step 2 on."""
    shape = (7, 2, 3)
    alive = torch.ones(shape, dtype=torch.bool)
    alive[2:, :, 2] = False
    return EpisodeBatch(
        inputs=torch.randn(*shape, 12),
        gru_states=torch.randn(*shape, 4),
        states=torch.randn(*shape[:2], 6),
        available=torch.ones(*shape, 4, dtype=torch.bool),
        alive=alive,
        roles=torch.randint(4, shape),
        actions=torch.randint(4, shape),
        rewards=torch.randn(shape[:2]),
        terminated=torch.zeros(shape[:2], dtype=torch.bool),
        lengths=torch.tensor([6, 3]),
    )


def compute_losses_and_gradient(model, config, batch):
    """Return the action, role and effect losses, followed by the gradient of their sum."""
    torch.manual_seed(1)
    target = SIRDModel(SPEC, config).requires_grad_(False)
    target.load_state_dict(model.state_dict())
    losses = BatchLosses(model, target, batch, config)
    values = torch.stack(
        [losses.compute_action_loss(), losses.compute_role_loss(), losses.compute_effect_loss()]
    )
    gradients = torch.autograd.grad(values.sum(), list(model.parameters()))
    return torch.cat([values.detach(), *(gradient.flatten() for gradient in gradients)])


@for_each_algo
def test_padding_and_dead_agents_do_not_affect_the_losses(algo):
    model, config = make_two_role_model(algo)
    batch, other = make_random_batch(), make_random_batch()
    expected = compute_losses_and_gradient(model, config, batch)
    for field in "inputs", "states", "roles", "actions", "rewards":
        getattr(batch, field)[4:, 1] = getattr(other, field)[4:, 1]
    batch.rewards[3, 1], batch.actions[3, 1] = 99, other.actions[3, 1]  # in the final row
    batch.inputs[3:, :, 2] = other.inputs[3:, :, 2]
    batch.actions[2:, :, 2], batch.roles[2:, :, 2] = other.actions[2:, :, 2], other.roles[2:, :, 2]
    assert torch.equal(compute_losses_and_gradient(model, config, batch), expected)
    batch.inputs[1, :, 0] += 1
    assert (compute_losses_and_gradient(model, config, batch)[:3] != expected[:3]).all()


def test_targets_use_all_available_actions_if_the_role_has_none():
    (model, config), batch = make_two_role_model(), make_random_batch()
    batch.roles[:], batch.actions[:], batch.available[..., 1:] = 2, 0, False
    restricted = compute_losses_and_gradient(model, config, batch)
    assert restricted.isfinite().all()
    model.roles.masks[:] = True
    assert torch.equal(compute_losses_and_gradient(model, config, batch), restricted)


@pytest.mark.parametrize("epsilon", [0, 0.5])
def test_agents_keep_their_role_and_obey_its_mask_unless_it_is_empty(epsilon):
    actor, rng = Actor(make_two_role_model()[0], (200, 3), 3, epsilon), np.random.default_rng(0)
    role_history = []
    for _ in range(6):
        available = rng.random((200, 3, 4)) < 0.4
        available[..., 0] |= ~available.any(axis=2)
        *_, roles, actions = actor.select_actions(rng.normal(size=(200, 3, 5)), available)
        assert np.take_along_axis(available, actions[..., None], 2).all()
        has_action = np.where(roles == 0, available[..., :2].any(2), available[..., 2:].any(2))
        assert ((actions // 2 == roles // 2) == has_action).all()
        assert not has_action.all()
        role_history.append(roles)
    changes = [(earlier != later).any() for earlier, later in itertools.pairwise(role_history)]
    assert changes == [False, False, True, False, False]


def test_an_action_depends_only_on_the_agents_own_history():
    model, rng = make_two_role_model()[0], np.random.default_rng(0)
    actors, available = [Actor(model, (50, 3), 2) for _ in range(2)], np.ones((50, 3, 4), bool)
    for _ in range(4):
        observations = rng.normal(size=(2, 50, 3, 5))
        observations[1, :, 0] = observations[0, :, 0]
        first, second = map(
            Actor.select_actions, actors, observations, [available] * 2, strict=True
        )
        is_equal = (first.actions == second.actions) & (first.roles == second.roles)
        assert is_equal[:, 0].all()
        assert not is_equal[:, 1].all()


def make_numbered_episodes(first_number, lengths):
    """Return episodes in which every field holds 100 × the episode number + the time."""
    rows = np.arange(max(lengths) + 1)[:, None] + 100 * (first_number + np.arange(len(lengths)))
    return EpisodeBatch(*[rows] * 9, np.array(lengths))


@pytest.mark.parametrize(("max_length", "role_steps"), [(100, 1), (4, 1), (4, 3), (2, 2)])
def test_the_buffer_samples_contiguous_sequences_of_intact_episodes(max_length, role_steps):
    buffer, lengths = EpisodeBuffer(25), [9, 8, 7, 1, 5, 11, 3]
    buffer.add_episodes(make_numbered_episodes(0, lengths[:4]))  # exceeds the capacity
    buffer.add_episodes(make_numbered_episodes(4, lengths[4:]))
    batch, sampled = buffer.sample_sequences(500, max_length, role_steps, "cpu"), set()
    for rows, length in zip(batch.inputs.T.tolist(), batch.lengths.tolist(), strict=True):
        episode, offset = divmod(rows[0], 100)
        assert offset % role_steps == 0
        assert 0 < length == min(max_length, lengths[episode] - offset)
        assert rows == [rows[0] + min(time, length) for time in range(len(rows))]
        sampled.update(rows[:length])
    assert sampled == {100 * each + time for each in (3, 4, 5, 6) for time in range(lengths[each])}
