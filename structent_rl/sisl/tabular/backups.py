"""Bellman backups over primitive actions and options, for the task and for exploration.

An option's value is that of its planned path under the observed transitions, plus the learnt value
of the state where it ends: at its exit, or at the first outcome that leaves the path. Only states
have stored values, so replanning the options discards nothing.
"""

import numpy as np

from structent.core.arrays import IntArray
from structent.core.jit import inline_kernel, kernel
from structent_rl.sisl.tabular.model import TERMINAL, TabularModel
from structent_rl.sisl.tabular.options import OptionTable


@inline_kernel
def _get_value(model: TabularModel, state: int, min_value: float) -> float:
    return 0.0 if state == TERMINAL else max(model.values[state], min_value)


@inline_kernel
def _evaluate_off_path(
    model: TabularModel, state: int, action: int, gamma: float, min_value: float
) -> tuple[float, float]:
    """Return the action's value without its most frequent successor, and that one's weight."""
    total = model.reward_sums[state, action]
    for slot in range(1, model.successors.shape[2]):
        value = _get_value(model, model.successors[state, action, slot], min_value)
        total += gamma * model.outcome_counts[state, action, slot] * value
    visit_count = model.visit_counts[state, action]
    return total / visit_count, gamma * model.outcome_counts[state, action, 0] / visit_count


@inline_kernel
def _evaluate_option(
    model: TabularModel,
    options: OptionTable,
    state: int,
    column: int,
    gamma: float,
    min_value: float,
) -> float:
    total, discount = 0.0, 1.0
    for _ in range(options.durations[state, column]):
        action = options.actions[state, column]
        value, weight = _evaluate_off_path(model, state, action, gamma, min_value)
        total += discount * value
        discount *= weight
        state = model.successors[state, action, 0]
        # The most frequent successor may have changed since the option was planned.
        if not 0 <= state < len(options.actions) or options.actions[state, column] < 0:
            break
    return total + discount * _get_value(model, state, min_value)


@kernel
def find_greedy_action(
    model: TabularModel, options: OptionTable, state: int, gamma: float, min_value: float
) -> tuple[int, float, bool]:
    """Maximise the task's value over the tried actions and the options of `state`.

    Args:
        min_value: A lower bound of all values, which stands for those that are not learnt yet.

    Returns:
        The first action, the value, and whether an option of two or more steps gave them. A tie
        goes to the option. Without a tried action, the action is 0 and the value is -inf.
    """
    best_action, best_value, is_option = 0, -np.inf, False
    for action in range(model.visit_counts.shape[1]):
        if model.visit_counts[state, action]:
            value, weight = _evaluate_off_path(model, state, action, gamma, min_value)
            value += weight * _get_value(model, model.successors[state, action, 0], min_value)
            if value > best_value:
                best_action, best_value = action, value
    for column in range(options.actions.shape[1] if state < len(options.actions) else 0):
        if options.durations[state, column] > 1:
            value = _evaluate_option(model, options, state, column, gamma, min_value)
            if value >= best_value - 1e-12 * abs(best_value):
                best_action, is_option = options.actions[state, column], True
                best_value = max(best_value, value)
    return best_action, best_value, is_option


@kernel
def update_values(
    model: TabularModel, options: OptionTable, states: IntArray, gamma: float, min_value: float
) -> None:
    """Back up the task's value of each of `states`, from the last to the first."""
    for index in range(len(states) - 1, -1, -1):
        state = states[index]
        model.values[state] = find_greedy_action(model, options, state, gamma, min_value)[1]


@inline_kernel
def _estimate_frontier_distance(
    model: TabularModel, state: int, action: int, start_state: int
) -> float:
    """Return the expected steps to the frontier, repeating `action` until it leaves `state`."""
    total, departure_count = float(model.visit_counts[state, action]), 0
    for slot in range(model.successors.shape[2]):
        successor = model.successors[state, action, slot]
        if successor != state:
            count = model.outcome_counts[state, action, slot]
            successor = start_state if successor == TERMINAL else successor
            total += count * model.frontier_distances[successor]
            departure_count += count
    return total / departure_count if departure_count else np.inf


@kernel
def find_exploring_action(
    model: TabularModel,
    options: OptionTable,
    state: int,
    start_state: int,
    visit_threshold: int,
    first_action: int,
) -> int:
    """Take one step of learning real-time A* towards the frontier, and return its action.

    The frontier is the set of states with an action tried fewer than `visit_threshold` times. A
    community without a frontier state is left by its options alone, so distances are then learnt
    at its exit states and not at each state inside it.

    Args:
        start_state: The state to which a termination is assumed to lead.
        first_action: The action that wins ties, followed by the next ones in cyclic order.
    """
    best_action, best_distance = first_action, np.inf
    depth = options.explored_depths[state] if state < len(options.actions) else -1
    for column in range(options.actions.shape[1] if depth >= 0 else 0):
        if options.column_depths[column] == depth and options.actions[state, column] >= 0:
            distance = model.frontier_distances[options.exit_states[state, column]]
            distance += options.durations[state, column]
            if distance < best_distance:
                best_action, best_distance = options.actions[state, column], distance
    action_count = model.visit_counts.shape[1]
    for offset in range(action_count if best_distance == np.inf else 0):
        action, distance = (first_action + offset) % action_count, 0.0
        if model.visit_counts[state, action] >= visit_threshold:
            distance = _estimate_frontier_distance(model, state, action, start_state)
        if distance < best_distance:
            best_action, best_distance = action, distance
    if best_distance < np.inf:
        model.frontier_distances[state] = max(model.frontier_distances[state], best_distance)
    return best_action


@kernel
def update_frontier_distances(
    model: TabularModel,
    options: OptionTable,
    state_count: int,
    start_state: int,
    visit_threshold: int,
) -> None:
    """Back up the frontier distance of each of the first `state_count` states."""
    for state in range(state_count - 1, -1, -1):
        find_exploring_action(model, options, state, start_state, visit_threshold, 0)
