"""Environments. Importing this package registers them with Gymnasium."""

import os
import sys

from structent.core.extras import import_optional

if sys.platform == "linux" and not os.environ.get("DISPLAY"):
    os.environ.setdefault("MUJOCO_GL", "egl")  # MuJoCo's default needs a display

BIPEDAL = ("Hurdles", "Limbo", "HurdlesLimbo", "Stairs", "Gaps", "PoleBalance")
# Task name -> episode length in steps.
FETCH = {"SlipperyPush": 100, "TableCleanup": 50, "PyramidStack": 50, "ComplexHook": 100}

for _module, _step_limits in {
    "gridworld": {"VisualGridworld": 1000},
    "rooms": {"FourRooms": 200, "RoomMaze": 500},
    "maze": {"DistantPointMaze": 600},
    "robots.bipedal": dict.fromkeys(BIPEDAL, 1000),
    "robots.fetch": FETCH,
}.items():
    for _name, _step_limit in _step_limits.items():
        import_optional("gymnasium", "rl", "structent_rl").register(
            f"structent_rl/{_name}-v0",
            f"{__name__}.{_module}:{_name}",
            max_episode_steps=_step_limit,
        )
