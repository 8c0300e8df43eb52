"""From edge weights to the observations that a description length is computed on."""

from typing import NamedTuple

import numpy as np

from structent.core.arrays import FloatArray, SparseRows, concatenate_ranges, sum_by_group
from structent.core.executor import Executor
from structent.core.jit import kernel
from structent.search.connectivity import split_into_components
from structent.search.detection.model import Model, build_model
from structent.search.layers import Layer
from structent.search.units import MIN_VOLUME, UnitGraph, make_units

# Weight statistics come from evenly spaced rows with about this many entries in total.
_SAMPLE_ENTRIES = 1 << 18
# Weights within this ratio of each other, as in an unweighted directed graph, are used unchanged.
_MAX_UNIFORM_RATIO = 2.0


class Problem(NamedTuple):
    """A graph prepared for the detection of one level. Each root is solved independently."""

    units: UnitGraph
    roots: Layer
    model: Model


def list_weightings(rows: SparseRows, entry_count: int) -> list[SparseRows]:
    """Return the symmetric matrix `rows` with its largest weights capped, and with equal weights.

    The cap is the n-th largest weight for n vertices, so that no single edge counts as a community.
    Nearly uniform weights give only `rows`.
    """
    step = 1 + entry_count // _SAMPLE_ENTRIES
    lengths = (rows.stop - rows.start)[::step]
    weights = rows.value[concatenate_ranges(rows.start[::step], lengths)]
    if not len(weights) or weights.max() <= _MAX_UNIFORM_RATIO * (1 + 1e-9) * weights.min():
        return [rows]
    rank = max(min(2 * int(np.count_nonzero(lengths)), len(weights) // 2), 1)
    cap = np.partition(weights, -rank)[-rank]
    return [
        rows._replace(value=np.fmin(rows.value, cap)),
        rows._replace(value=np.ones(len(rows.value))),
    ]


def build_problem(
    rows: SparseRows,
    entry_count: int,
    executor: Executor,
    has_one_root: bool = False,
    observation_flow: FloatArray | None = None,
) -> Problem:
    """Prepare the symmetric matrix `rows`, with one root per connected component or one in all.

    `observation_flow` has an entry per row, equal within a root. By default it is estimated.
    """
    unit_count = len(rows.start)
    root = np.zeros(unit_count, np.uint32)
    if not has_one_root:
        root = split_into_components(rows, root)
    volume, mean_weight = np.empty((2, unit_count))
    executor.map_ranges(
        unit_count,
        entry_count,
        lambda _, start, stop: _summarize_rows(start, stop, rows, volume, mean_weight),
    )
    units = make_units(rows, entry_count, volume)
    root_volume = sum_by_group(root, units.volume, 0)
    roots = Layer(root, root_volume, root_volume)
    if observation_flow is None:
        root_flow, loop_flow = _estimate_dispersion(units, roots, mean_weight, executor)
        units = units._replace(volume=units.volume + loop_flow, internal_flow=loop_flow)
        root_volume = sum_by_group(root, units.volume, 0)
        roots = Layer(root, root_volume, root_volume)
    else:
        root_flow = np.empty(len(root_volume))
        root_flow[root] = observation_flow
    return Problem(units, roots, build_model(units, roots, root_flow))


def _estimate_dispersion(
    units: UnitGraph, roots: Layer, mean_weight: FloatArray, executor: Executor
) -> tuple[FloatArray, FloatArray]:
    """Return each root's Σ (w − E)² / Σ E over all pairs, with E the product of the volumes.

    This is the flow of one observation in a quasi-Poisson model. It is at most Σ w² / Σ w, its
    value on a sparse graph, and smaller on a dense one, whose weights vary less than counts would.

    Also return a loop for each unit: its E with itself, times the fraction by which the first value
    is below its maximum. The model expects loops, and their absence would mask weak dense groups.
    """
    root, root_count = roots.assignment, len(roots.volume)
    share, weighted_share = units.volume / roots.volume[root], np.empty(len(root))
    executor.map_ranges(
        len(root),
        units.entry_count,
        lambda _, start, stop: _multiply_rows(start, stop, units.rows, share, weighted_share),
    )
    squares, fourth_powers, observed, cross = (
        sum_by_group(root, share * values, root_count)
        for values in (share, share * share * share, mean_weight, weighted_share)
    )
    off_diagonal = np.maximum(1 - squares, 1e-9)
    expected = 2 * roots.volume * (squares * squares - fourth_powers) / off_diagonal**2
    dispersion = np.clip(observed - 2 * cross / off_diagonal + expected, 1e-6 * observed, observed)
    dispersion = np.maximum(dispersion, MIN_VOLUME)
    density = 1 - dispersion / np.maximum(observed, MIN_VOLUME)
    return dispersion, (density / off_diagonal)[root] * share * units.volume


@kernel
def _summarize_rows(
    start: int, stop: int, rows: SparseRows, volume: FloatArray, mean_weight: FloatArray
) -> None:
    """Write half of each row's sum to `volume`, and its Σ w² / Σ w to `mean_weight`."""
    for u in range(start, stop):
        total, weighted_total = MIN_VOLUME, 0.0
        for entry in range(np.uint64(rows.start[u]), np.uint64(rows.stop[u])):
            total += rows.value[entry]
        scale = 1.0 / total  # w² itself could underflow
        for entry in range(np.uint64(rows.start[u]), np.uint64(rows.stop[u])):
            weighted_total += rows.value[entry] * scale * rows.value[entry]
        volume[u], mean_weight[u] = total / 2, weighted_total


@kernel
def _multiply_rows(
    start: int, stop: int, rows: SparseRows, vector: FloatArray, product: FloatArray
) -> None:
    for u in range(start, stop):
        total = 0.0
        for entry in range(np.uint64(rows.start[u]), np.uint64(rows.stop[u])):
            total += rows.value[entry] * vector[rows.column[entry]]
        product[u] = total
