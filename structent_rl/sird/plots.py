"""Figures of the discovered roles, and of their use in an episode."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from structent_rl.envs.multiagent.interface import MultiAgentSpec
from structent_rl.sird.model import RoleTables
from structent_rl.sird.replay import EpisodeBatch


def plot_roles(roles: RoleTables, spec: MultiAgentSpec) -> Figure:
    """Plot each role's actions above the distance matrix of the action representations."""
    membership, masks = roles.membership.cpu().numpy(), roles.masks.cpu().numpy()
    role_count, action_count = membership.shape
    order = np.argsort(membership.argmax(axis=0), kind="stable")
    size = max(4.0, 0.16 * action_count)
    figure = Figure((size + 2, size + 0.3 * role_count + 1.2), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[0.3 * role_count, size])

    cells = np.repeat(_get_role_colours(role_count)[:, None], action_count, axis=1)
    cells[..., 3] = np.where(membership, 1.0, 0.25 * masks)
    top.imshow(cells[:, order], aspect="auto", interpolation="nearest")
    top.set_yticks(range(role_count), [f"role {role}" for role in range(role_count)])
    top.set_title("Member actions (dark) and basic actions (light)", fontsize="medium")

    points = roles.representations[order]
    distances = (points[:, None] - points).norm(dim=-1).cpu().numpy()
    image = bottom.imshow(distances, aspect="auto", cmap="Greys_r", interpolation="nearest")
    figure.colorbar(image, label="distance between representations")
    names = [spec.action_names[action] for action in order]
    bottom.set_xticks(range(action_count), names, rotation=90)
    bottom.set_yticks(range(action_count), names)
    return figure


def plot_episode_roles(
    roles: RoleTables, spec: MultiAgentSpec, episodes: EpisodeBatch[np.ndarray]
) -> Figure:
    """Plot each agent's role at each step of the first of `episodes`."""
    steps, colours = slice(episodes.lengths[0]), _get_role_colours(roles.role_count)
    cells = colours[roles.labels.cpu().numpy()[episodes.roles[steps, 0].T]]
    cells[..., 3] = episodes.alive[steps, 0].T
    figure = Figure((8, 1.4 + 0.25 * len(spec.agent_names)), layout="constrained")
    axes = figure.subplots()
    axes.imshow(cells, aspect="auto", interpolation="nearest")
    axes.set_yticks(range(len(spec.agent_names)), spec.agent_names)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_xlabel("step")
    handles = [
        Patch(color=colours[role], label=f"role {role}: {_describe_actions(members, spec)}")
        for role, members in enumerate(roles.membership.cpu().numpy())
    ]
    handles.append(Patch(facecolor="white", edgecolor="grey", label="dead"))
    figure.legend(
        handles=handles,
        loc="outside upper center",
        ncols=min(len(handles), 4),
        frameon=False,
        fontsize="small",
    )
    return figure


def _get_role_colours(role_count: int) -> np.ndarray:
    if role_count <= 10:
        return colormaps["tab10"](np.arange(role_count))
    return colormaps["turbo"](np.linspace(0, 1, role_count))


def _describe_actions(mask: np.ndarray, spec: MultiAgentSpec) -> str:
    names = [spec.action_names[action] for action in np.flatnonzero(mask)]
    return ", ".join(names) if len(names) <= 2 else f"{names[0]} and {len(names) - 1} more"
