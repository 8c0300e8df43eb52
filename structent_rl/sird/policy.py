"""A trained SIRD, QMIX or QPLEX policy."""

from collections.abc import Mapping
from itertools import starmap
from typing import Any

from structent_rl.common.learner import State
from structent_rl.common.policy import Policy
from structent_rl.envs.multiagent.agent_spaces import AgentSpaces
from structent_rl.envs.multiagent.interface import MultiAgentSpec
from structent_rl.sird.config import SIRDConfig
from structent_rl.sird.model import SIRDModel
from structent_rl.sird.rollout import Actor


class SIRDPolicy(Policy):
    """The greedy policy of all agents. Each agent keeps a GRU state and a role between calls."""

    def __init__(self, config: SIRDConfig, state: State) -> None:
        self._spaces = spaces = AgentSpaces.from_state(state["agent_spaces"])
        spec = MultiAgentSpec(
            tuple(spaces.names), state["action_names"], spaces.observation_size, state["state_size"]
        )
        self._model, self._role_steps = SIRDModel(spec, config), config.role_steps
        self._model.load_state_dict(state["weights"])
        self._agent_indices = {name: index for index, name in enumerate(spaces.names)}
        self.reset()

    def reset(self) -> None:
        """Start a new episode."""
        self._actor = Actor(self._model, (1, len(self._spaces.names)), self._role_steps)

    def predict(self, observation: Any, action_masks: Any = None) -> Any:
        """Return one action for each agent in `observation`.

        Args:
            observation: A dict by agent name, which gives a dict of actions, or a sequence with
                one entry per agent, which gives a tuple. Keys that name no agent are ignored.
            action_masks: The available actions, in either format. Required if the environment
                gives masks outside its observations, as SMAX and SMAC do.
        """
        observations = self._index_by_agent("observation", observation)
        if action_masks is None and self._spaces.has_separate_masks:
            raise ValueError("action_masks is required: the policy was trained with action masks")
        masks = {} if action_masks is None else self._index_by_agent("action_masks", action_masks)
        rows, available = self._spaces.encode_observations(observations, masks)
        (indices,) = self._actor.select_actions(rows[None], available[None]).actions
        actions = tuple(starmap(self._spaces.decode_action, enumerate(indices)))
        if not isinstance(observation, Mapping):
            return actions
        agents = (agent for agent in observation if str(agent) in self._agent_indices)
        return {agent: actions[self._agent_indices[str(agent)]] for agent in agents}

    def _index_by_agent(self, argument: str, values: Any) -> dict[int, Any]:
        indices = self._agent_indices
        if not isinstance(values, Mapping):
            if len(values) != len(indices):
                raise ValueError(
                    f"{argument} has {len(values)} entries, but there are {len(indices)} agents"
                )
            return dict(enumerate(values))
        by_index = {indices[str(key)]: each for key, each in values.items() if str(key) in indices}
        if not by_index:
            raise ValueError(f"{argument} names none of the agents {list(indices)}")
        return by_index
