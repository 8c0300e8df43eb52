"""Gymnasium-Robotics' medium PointMaze, with the start and the goal in opposite corners."""

import os
from typing import Any

from structent.core.extras import import_optional


def DistantPointMaze(**kwargs: Any) -> Any:
    """Construct the environment, which terminates at the goal. `kwargs` go to `PointMazeEnv`."""
    maps = import_optional("gymnasium_robotics.envs.maze.maps", "robots", "PointMaze")
    point_maze = import_optional("gymnasium_robotics.envs.maze.point_maze", "robots", "PointMaze")
    layout = [list(row) for row in maps.MEDIUM_MAZE]
    layout[1][1], layout[-2][-2] = maps.RESET, maps.GOAL
    env = point_maze.PointMazeEnv(layout, continuing_task=False, **kwargs)
    os.remove(env.tmp_xml_file_path)  # MuJoCo has loaded it, and `close` does not delete it
    return env
