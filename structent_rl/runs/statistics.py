"""Statistics over the seeds of an experiment."""

import warnings

import numpy as np
from scipy import stats

from structent.core.arrays import FloatArray

_RESAMPLE_COUNT = 2000


def compute_iqm(values: FloatArray, axis: int = 0) -> FloatArray:
    """Return the interquartile mean along `axis`. A value on a quartile counts fractionally."""
    count = values.shape[axis]
    weights: FloatArray = np.diff(np.clip(np.arange(count + 1.0), count / 4, 3 * count / 4))
    sorted_values = np.moveaxis(np.sort(values, axis=axis), axis, -1)
    return sorted_values[..., weights > 0] @ (weights[weights > 0] * 2 / count)


def compute_iqm_interval(values: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the interquartile mean along axis 0, and its 95% percentile bootstrap interval."""
    iqm = compute_iqm(values)
    if len(values) == 1:
        return iqm, iqm, iqm
    # SciPy's own interval interpolates, which gives NaN, with a warning, next to infinite values.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        result = stats.bootstrap(
            (values,), compute_iqm, n_resamples=_RESAMPLE_COUNT, method="percentile", rng=0
        )
    low, high = np.quantile(
        result.bootstrap_distribution, [0.025, 0.975], axis=-1, method="nearest"
    )
    return iqm, low, high


def find_steps_to_target(steps: FloatArray, curve: FloatArray, target: float) -> float:
    """Return the first of `steps` at which `curve` reaches `target`, or infinity."""
    indices = np.flatnonzero(curve >= target - 1e-9)
    return float(steps[indices[0]]) if len(indices) else np.inf


def compute_return_threshold(curve: FloatArray) -> float:
    """Return the last value of `curve`, lowered by 10% of its magnitude."""
    return float(curve[-1] - 0.1 * abs(curve[-1]))
