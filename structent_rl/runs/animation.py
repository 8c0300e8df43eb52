"""Writing an episode as an animated GIF."""

import math
import os

from PIL import Image

from structent.core.atomic_write import open_atomic
from structent_rl.common.learner import Frames

_MAX_FRAMES = 300  # a longer episode is subsampled
_FRAME_MILLISECONDS = 60


def save_gif(frames: Frames, path: str | os.PathLike[str]) -> None:
    """Write `frames` to `path` as a looping animation, atomically."""
    first, *rest = map(Image.fromarray, frames[:: math.ceil(len(frames) / _MAX_FRAMES)])
    with open_atomic(path) as file:
        first.save(
            file, "GIF", save_all=True, append_images=rest, duration=_FRAME_MILLISECONDS, loop=0
        )
