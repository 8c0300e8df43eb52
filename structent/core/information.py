"""Logarithms and entropies of probabilities that may be zero."""

import numpy as np

from structent.core.arrays import FloatArray


def compute_log2(probabilities: FloatArray) -> FloatArray:
    """Return finite base-2 logarithms of `probabilities`, so that 0 × log2(0) is 0."""
    return np.log2(np.maximum(probabilities, 5e-324))


def compute_shannon_entropy(probabilities: FloatArray) -> float:
    """Return the Shannon entropy of `probabilities`, in bits."""
    return abs(float((probabilities * compute_log2(probabilities)).sum()))
