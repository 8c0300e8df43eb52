"""Action selection, and the collection of episodes (Algorithm 6, lines 3 to 9)."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from structent_rl.common.learner import Frames
from structent_rl.envs.multiagent.interface import MultiAgentEnv
from structent_rl.sird.config import SIRDConfig
from structent_rl.sird.model import SIRDModel, compute_masked_max, gather_last_axis
from structent_rl.sird.replay import EpisodeBatch


class Rollout(NamedTuple):
    """A batch of episodes with their outcomes."""

    episodes: EpisodeBatch[np.ndarray]
    success: np.ndarray  # NaN if the task does not define it


class Opening(NamedTuple):
    """Per episode, an action that all agents repeat from the start, and the number of repeats.

    Independent ε-greedy agents almost never produce such a coordinated sequence.
    """

    action: Tensor
    steps: Tensor

    @classmethod
    def sample_batch(cls, available: np.ndarray, probability: float, max_steps: int) -> Self:
        """Give each episode, with `probability`, an action that is available to the most agents."""
        agent_counts = torch.tensor(available).sum(-2)
        action = (agent_counts + torch.rand(agent_counts.shape)).argmax(-1)
        steps = torch.randint(1, max_steps + 1, action.shape)
        steps *= torch.rand(action.shape) < probability
        return cls(action[:, None], steps[:, None])


class Decision(NamedTuple):
    """The network inputs and the choices of one step, as arrays (episodes, agents, ...)."""

    inputs: np.ndarray
    gru_states: np.ndarray  # before the step
    roles: np.ndarray  # as representative actions
    actions: np.ndarray


class Actor:
    """Selects roles and actions for one batch of episodes, each agent from its own history.

    Args:
        shape: (episodes, agents).
        epsilon: The probability of a random role, and of a random action within the role.
    """

    def __init__(
        self,
        model: SIRDModel,
        shape: Sequence[int],
        role_steps: int,
        epsilon: float = 0.0,
        opening: Opening | None = None,
    ) -> None:
        self._model, self._role_steps, self._epsilon = model, role_steps, epsilon
        self._opening, self._time = opening, 0
        self._gru_states = model.head.weight.new_zeros(*shape, model.encoder.gru.hidden_size)
        self._roles = self._gru_states.new_zeros(*shape, dtype=torch.long)
        self._agent_one_hots = np.broadcast_to(np.eye(shape[1], dtype=bool), (*shape, shape[1]))
        self._previous_actions = np.full(shape, -1)

    @torch.inference_mode()
    def select_actions(self, observations: np.ndarray, available: np.ndarray) -> Decision:
        """Advance one step, given `observations` and `available` (episodes, agents, ...)."""
        model, gru_states, device = self._model, self._gru_states, self._gru_states.device
        action_one_hots = self._previous_actions[..., None] == np.arange(available.shape[-1])
        inputs = np.concatenate(
            [observations, action_one_hots, self._agent_one_hots], -1, dtype=np.float32
        )
        scaled_inputs = model.input_scaler(torch.from_numpy(inputs).to(device))
        (features,), self._gru_states = model.encoder(scaled_inputs[None], gru_states)
        actions = self._select_from_features(features, torch.tensor(available, device=device))
        roles = model.roles.representative_actions[self._roles]
        roles_and_actions = torch.stack([roles, actions]).cpu().numpy()
        self._previous_actions, self._time = roles_and_actions[1], self._time + 1
        return Decision(inputs, gru_states.cpu().numpy(), *roles_and_actions)

    def _select_from_features(self, features: Tensor, available: Tensor) -> Tensor:
        """Update the agents' roles if a selection is due, and return their actions."""
        model, time = self._model, self._time
        values = model.compute_action_values(features)
        allowed = model.roles.restrict_actions(available)
        max_values, greedy_actions = compute_masked_max(values, allowed)
        if model.roles.role_count > 1 and time % self._role_steps == 0:
            self._roles = model.compute_role_values(features, max_values).argmax(-1)
            if self._epsilon:
                random_roles = torch.rand_like(max_values).argmax(-1)
                self._roles = self._apply_epsilon(self._roles, random_roles)
        actions = gather_last_axis(greedy_actions, self._roles)
        if self._epsilon:
            random_actions = compute_masked_max(torch.rand_like(values[..., :1, :]), allowed)[1]
            actions = self._apply_epsilon(actions, gather_last_axis(random_actions, self._roles))
        if self._opening is not None and time < self._opening.steps.max():
            action, steps = (field.to(actions.device).expand_as(actions) for field in self._opening)
            in_opening = (time < steps) & gather_last_axis(available, action)
            actions = torch.where(in_opening, action, actions)
            self._roles = torch.where(in_opening, model.roles.labels[action], self._roles)
        return actions

    def _apply_epsilon(self, greedy: Tensor, random: Tensor) -> Tensor:
        explores = torch.rand(greedy.shape, device=greedy.device) < self._epsilon
        return torch.where(explores, random, greedy)


def run_episodes(
    env: MultiAgentEnv,
    model: SIRDModel,
    config: SIRDConfig,
    seeds: Sequence[int],
    epsilon: float = 0.0,
    opening_probability: float = 0.0,
    frames: Frames | None = None,
) -> Rollout:
    """Run one complete episode per seed. Appends images of the first to `frames`, if given."""
    step, episode_count, opening = env.reset(seeds), len(seeds), None
    if opening_probability:
        opening = Opening.sample_batch(step.available, opening_probability, config.opening_steps)
    actor = Actor(model, step.alive.shape, config.role_steps, epsilon, opening)
    running, lengths = np.ones(episode_count, bool), np.zeros(episode_count, np.int64)
    success = np.full(episode_count, np.nan)
    rows = []
    for time in range(config.episode_limit + 1):
        if frames is not None and lengths[0] == time:
            frames.append(env.render())
        inputs, gru_states, roles, actions = actor.select_actions(step.observations, step.available)
        rewards = np.zeros(episode_count, np.float32)  # filled in after the step
        context = step.state, step.available, step.alive
        rows.append((inputs, gru_states, *context, roles, actions, rewards, step.terminated))
        if time == config.episode_limit or not running.any():
            break
        step = env.step(actions, running)
        rewards[running], success[running] = step.reward[running], step.success[running]
        lengths += running
        running &= ~(step.terminated | step.truncated)
    fields = [*map(np.stack, zip(*rows, strict=True)), lengths]
    return Rollout(EpisodeBatch(*fields), success)
