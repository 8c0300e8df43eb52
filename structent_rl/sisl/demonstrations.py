"""Reading and validation of a file of recorded transitions."""

import math
import zipfile
import zlib
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from structent.core.arrays import FloatArray

_MAX_HEADER_BYTES = 10_000  # NumPy's limit for the header of an .npy file
_ACTION_TOLERANCE = 5e-5  # relative to the width of the action space, for rounded recordings
_READ_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, MemoryError)


class Demonstrations(NamedTuple):
    """One row per step. Observations are flattened, and actions are in the environment's units."""

    observations: FloatArray
    actions: FloatArray
    rewards: FloatArray
    next_observations: FloatArray
    terminated: FloatArray


def read_demonstrations(
    path: str, observation_size: int, action_space: Any, max_steps: int
) -> Demonstrations:
    """Read the .npz file at `path`, or raise `ValueError` if it does not fit the environment.

    Args:
        observation_size: The length of a flattened observation.
        action_space: The environment's own `Discrete` or `Box` space.
        max_steps: The maximum number of rows, which is the run's `buffer_size`.
    """
    row_shapes = {
        "observations": (observation_size,),
        "actions": action_space.shape,
        "rewards": (),
        "next_observations": (observation_size,),
        "terminated": (),
    }
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            _check_archive_members(archive, row_shapes, max_steps)
            arrays = {name: np.asarray(archive[name]) for name in row_shapes}
    except _READ_ERRORS as error:
        raise ValueError(f"{path} is not a valid demonstrations file: {error}") from None
    step_count = arrays["rewards"].size
    if not 2 <= step_count <= max_steps:
        raise ValueError(f"{path} has {step_count} steps; expected 2 to buffer_size={max_steps}")
    for name, array in arrays.items():
        shape = (step_count, *row_shapes[name])
        if array.shape != shape or array.dtype.kind not in "biuf" or not np.isfinite(array).all():
            raise ValueError(f"{name} in {path} must be finite numbers, of shape {shape}")
    data = Demonstrations(**{name: array.astype(np.float64) for name, array in arrays.items()})
    if not _are_actions_valid(data.actions, action_space):
        raise ValueError(f"{path} has actions outside the action space {action_space}")
    return data


def _are_actions_valid(actions: FloatArray, space: Any) -> bool:
    if isinstance(space, spaces.Discrete):
        return bool(np.isin(actions - space.start, range(space.n)).all())
    tolerance = _ACTION_TOLERANCE * (space.high.astype(np.float64) - space.low)
    return bool(((actions >= space.low - tolerance) & (actions <= space.high + tolerance)).all())


def _check_archive_members(
    archive: Any, row_shapes: dict[str, tuple[int, ...]], max_steps: int
) -> None:
    """Raise `ValueError` for a missing or oversized array, before anything is decompressed."""
    if missing_names := [name for name in row_shapes if name not in archive]:
        raise ValueError(f"the arrays {', '.join(missing_names)} are missing")
    for member in archive.zip.infolist():
        if (name := member.filename.removesuffix(".npy")) not in row_shapes:
            continue
        # Only with these two methods does decompression stop at the declared size.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name} uses a compression method that NumPy does not write")
        if member.file_size > _MAX_HEADER_BYTES + 8 * max_steps * math.prod(row_shapes[name]):
            raise ValueError(f"{name} is larger than buffer_size={max_steps} steps")
