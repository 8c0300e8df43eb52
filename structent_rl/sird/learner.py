"""Role-based learning (Algorithm 6 of the SIDM paper), and flat QMIX and QPLEX."""

import copy
from contextlib import closing
from typing import Any

import numpy as np
import torch

from structent_rl.common.learner import EnvFactory, Frames, Learner, MetricTracker, State
from structent_rl.envs.multiagent.factory import make_multiagent_env
from structent_rl.envs.multiagent.interface import MultiAgentEnv
from structent_rl.envs.seeds import derive_seeds
from structent_rl.sird.config import SIRDConfig
from structent_rl.sird.losses import BatchLosses
from structent_rl.sird.model import SIRDModel
from structent_rl.sird.plots import plot_episode_roles, plot_roles
from structent_rl.sird.replay import EpisodeBuffer
from structent_rl.sird.roles import check_basic_actions, discover_roles
from structent_rl.sird.rollout import Rollout, run_episodes

_MAX_GRADIENT_NORM = 10.0


class SIRD(Learner):
    """Alternates between a batch of complete episodes and updates from the replay buffer.

    Episode seeds derive from the run's seed and the step count, so no environment state is saved.
    """

    def __init__(
        self,
        config: SIRDConfig,
        device: str,
        tracker: MetricTracker,
        env_factory: EnvFactory | None = None,
    ) -> None:
        self.config, self.device, self.tracker = config, device, tracker
        self._env_source = env_factory or config.env
        self.env = self._make_env()
        spec, basic_actions = self.env.spec, config.basic_actions
        self._basic_actions = spec.basic_actions if basic_actions is None else basic_actions
        try:
            check_basic_actions(self._basic_actions, len(spec.action_names))
        except ValueError:
            self.close()
            raise
        # If every action is basic, no role can restrict anything, and the run equals a flat one.
        has_other_actions = len(set(self._basic_actions)) < len(spec.action_names)
        self._discovers_roles = has_other_actions and not config.flat
        self.model = SIRDModel(spec, config)
        self.target = copy.deepcopy(self.model).requires_grad_(False).to(device)
        parameters = self.model.to(device).parameters()
        self.optimizer = (
            torch.optim.Adam(parameters, eps=1e-5, fused=True)
            if config.optimizer == "adam"
            else torch.optim.RMSprop(parameters, eps=1e-5)
        )
        self.buffer = EpisodeBuffer(config.buffer_size)
        self.steps = self.update_count = 0

    def train_until(self, until: int) -> None:
        while self.steps < until:
            self._collect_episodes()
            while self.update_count < self.steps // self.config.update_every:
                self._update_networks()
            self.tracker.report_progress(self.steps)

    def _collect_episodes(self) -> None:
        config = self.config
        decay_progress = self.steps / max(config.explore_share * config.steps, 1)
        epsilon = max(config.epsilon, 1 - (1 - config.epsilon) * decay_progress)
        opening_probability = config.opening_share * (1 - self.steps / config.steps)
        seeds = derive_seeds(config.n_envs, config.seed, self.steps, 1)
        rollout = run_episodes(self.env, self.model, config, seeds, epsilon, opening_probability)
        episodes = rollout.episodes
        if not self.steps:
            valid = np.arange(len(episodes.states))[:, None] <= episodes.lengths
            self.model.input_scaler.fit(episodes.inputs[valid[..., None] & episodes.alive])
            self.model.state_scaler.fit(episodes.states[valid])
        self.buffer.add_episodes(episodes)
        self.steps += int(episodes.lengths.sum())
        self.tracker.record("training_return", episodes.rewards.sum(axis=0).mean())

    def _update_networks(self) -> None:
        config = self.config
        batch = self.buffer.sample_sequences(
            config.batch_size, config.sequence_length, config.role_steps, self.device
        )
        batch_losses = BatchLosses(self.model, self.target, batch, config)
        losses = {"action_loss": batch_losses.compute_action_loss()}
        if self.update_count % config.selector_every == 0:
            if self.model.roles.role_count > 1:
                losses["role_loss"] = batch_losses.compute_role_loss()
            if self._discovers_roles:
                losses["effect_loss"] = batch_losses.compute_effect_loss()
        for name, loss in losses.items():
            self.tracker.record(name, loss.item())
        self.optimizer.zero_grad()
        torch.autograd.backward(list(losses.values()))
        (group,) = self.optimizer.param_groups
        torch.nn.utils.clip_grad_norm_(group["params"], _MAX_GRADIENT_NORM, foreach=True)
        progress = min(self.steps / config.steps, 1)
        group["lr"] = config.learning_rate * (1 - (1 - config.final_learning_rate_ratio) * progress)
        self.optimizer.step()

        self.update_count += 1
        if self._discovers_roles and self.update_count % config.discover_every == 0:
            self._update_roles()
        if self.update_count % config.target_every == 0:
            self.target.load_state_dict(self.model.state_dict())

    def _update_roles(self) -> None:
        config = self.config
        representations = self.model.effect_model.compute_representations()
        roles = discover_roles(
            representations,
            config.K,
            basic=self._basic_actions,
            k=config.k,
            metric=config.metric,
            absolute=config.absolute,
            method=config.tree_method,
            tolerance=config.tolerance,
            grouping=config.grouping,
            clusters=config.clusters,
            seed=config.seed,
        )
        for model in self.model, self.target:
            model.roles.set_roles(roles, representations)
        self.tracker.record("roles", len(roles.centres))

    def evaluate(self, episodes: int, seed: int, frames: Frames | None = None) -> dict[str, float]:
        seeds, n_envs = derive_seeds(episodes, seed), self.config.n_envs
        if frames is not None:
            with closing(self._make_env(render=True)) as env:
                run_episodes(env, self.model, self.config, seeds[:1], frames=frames)
        seed_batches = (seeds[start : start + n_envs] for start in range(0, episodes, n_envs))
        rollouts = (run_episodes(self.env, self.model, self.config, each) for each in seed_batches)
        returns, lengths, success = np.hstack([_stack_scores(rollout) for rollout in rollouts])
        scores = {"return": float(returns.mean()), "length": float(lengths.mean())}
        if not np.isnan(success).all():
            scores["success"] = float((success == 1).mean())
        return scores

    def create_figures(self) -> dict[str, Any]:
        if self.config.flat:
            return {}
        roles, spec = self.model.roles, self.env.spec
        episodes = run_episodes(self.env, self.model, self.config, [self.config.seed]).episodes
        return {
            "roles": plot_roles(roles, spec),
            "roles-episode": plot_episode_roles(roles, spec, episodes),
        }

    def get_state(self) -> State:
        return {
            "model": self.model.state_dict(),
            "target": self.target.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "buffer": self.buffer.get_state(),
            "steps": self.steps,
            "update_count": self.update_count,
        }

    def set_state(self, state: State) -> None:
        self.model.load_state_dict(state["model"])
        self.target.load_state_dict(state["target"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.buffer.set_state(state["buffer"])
        self.steps, self.update_count = state["steps"], state["update_count"]

    def export_policy(self) -> State:
        return {
            "agent_spaces": self.env.agent_spaces.get_state(),
            "action_names": self.env.spec.action_names,
            "state_size": self.env.spec.state_size,
            "weights": self.model.state_dict(),
        }

    def close(self) -> None:
        self.env.close()

    def _make_env(self, render: bool = False) -> MultiAgentEnv:
        config = self.config
        return make_multiagent_env(
            self._env_source, config.env_kwargs, config.n_envs, config.seed, render
        )


def _stack_scores(rollout: Rollout) -> np.ndarray:
    """Return the rows return, length and success, with one column per episode."""
    episodes = rollout.episodes
    return np.stack([episodes.rewards.sum(axis=0), episodes.lengths, rollout.success])
