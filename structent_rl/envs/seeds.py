"""Seeds for episodes."""

import numpy as np


def derive_seeds(count: int, *entropy: int) -> list[int]:
    """Return `count` independent 32-bit seeds, determined by the integers in `entropy`."""
    return np.random.SeedSequence(entropy).generate_state(count).tolist()
