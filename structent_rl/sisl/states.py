"""Abstract states that cover the observed region of a feature space, however rarely visited."""

from typing import Literal, NamedTuple, Self

import numpy as np
from scipy.spatial import KDTree

from structent.core.arrays import FloatArray, IntArray
from structent.core.jit import kernel

_NEIGHBOUR_COUNT = 4  # small, so that an abstract state is small compared with a wall or a door
_LANDMARKS_PER_CELL = 8  # about the size of the groups that the encoding tree finds
_MIN_RELATIVE_RANGE = 1e-6  # a feature with a smaller range than this counts as constant

# How landmarks are grouped: by an encoding tree, by Algorithms 1 and 2, or into Voronoi cells.
Grouping = Literal["multilevel", "paper", "voronoi"]


class AbstractStates(NamedTuple):
    """Landmarks, grouped into abstract states. A point is a feature vector divided by `scale`."""

    scale: FloatArray  # (features,)
    landmarks: FloatArray  # (landmarks, features): points
    labels: IntArray  # the abstract state of each landmark
    centres: FloatArray  # (abstract states, features): points

    def find_landmarks(self, features: FloatArray) -> IntArray:
        """Return the index of the nearest landmark for each row of unscaled `features`."""
        return KDTree(self.landmarks).query(features / self.scale)[1]

    def keep_central_landmarks(self) -> Self:
        """Return a copy with one landmark per abstract state: the nearest to its centre."""
        distances = np.linalg.norm(self.landmarks - self.centres[self.labels], axis=1)
        order = np.lexsort((distances, self.labels))
        kept = order[np.unique(self.labels[order], return_index=True)[1]]
        return self._replace(landmarks=self.landmarks[kept], labels=self.labels[kept])


def build_abstract_states(
    features: FloatArray, max_landmarks: int, seed: int = 0, grouping: Grouping = "multilevel"
) -> tuple[AbstractStates, IntArray]:
    """Select up to `max_landmarks` rows of `features` by farthest-point sampling, and group them.

    One-hot rows are all equally far apart, so each distinct one is an abstract state by itself.

    Returns:
        The abstract states, and the row index of each landmark.
    """
    scale = np.ptp(features, axis=0) / 2
    scale = np.where(scale > _MIN_RELATIVE_RANGE * scale.max(), scale, scale.max() or 1)
    points, rows = features / scale, np.empty(min(max_landmarks, len(features)), np.int64)
    min_distances, distances = np.full(len(points), np.inf), np.empty(len(points))
    columns = np.ascontiguousarray(points.T)
    rows = rows[: sample_farthest_points(columns, min_distances, distances, rows)]
    landmarks = points[rows]
    if _is_one_hot(landmarks):
        labels, centres = np.arange(len(landmarks)), landmarks
    else:
        labels, centres = _group_landmarks(landmarks, grouping, seed)
    return AbstractStates(scale, landmarks, labels, centres), rows


def _is_one_hot(points: FloatArray) -> bool:
    """Return whether the rows are concatenated one-hot vectors, after any scaling of columns."""
    is_high = points > points.min(axis=0)
    is_binary = (~is_high | (points == points.max(axis=0))).all()
    return bool(is_binary and not np.ptp(is_high.sum(axis=1)))


def _group_landmarks(
    landmarks: FloatArray, grouping: Grouping, seed: int
) -> tuple[IntArray, FloatArray]:
    """Return the label of each landmark, and the centre of each group."""
    if grouping == "voronoi":  # a prefix of a farthest-point sample is evenly spread
        centres = landmarks[: -(-len(landmarks) // _LANDMARKS_PER_CELL)]
        return KDTree(centres).query(landmarks)[1], centres
    from structent_rl.abstraction.mechanism import abstract  # PyTorch Geometric is slow to import

    if grouping == "paper":
        groups = abstract(
            landmarks, 2, "minimum", "pearson", absolute=True, method="stretch-compress", threads=1
        )
    else:
        groups = abstract(
            landmarks, 2, _NEIGHBOUR_COUNT, "gaussian", effort="fast", seed=seed, threads=1
        )
    return groups.labels, groups.centres


@kernel
def sample_farthest_points(
    columns: FloatArray, min_distances: FloatArray, distances: FloatArray, selected: IntArray
) -> int:
    """Select point 0, then repeatedly the point farthest from those selected.

    Args:
        columns: (features, points).
        min_distances: Scratch space with one entry per point, filled with infinity.
        distances: Scratch space with one entry per point.
        selected: Receives the indices of the points.

    Returns:
        The number of points selected, which is below `len(selected)` if fewer are distinct.
    """
    farthest = 0
    for count in range(len(selected)):
        selected[count] = farthest
        for point in range(len(distances)):
            distances[point] = 0.0
        for feature in range(len(columns)):
            coordinate = columns[feature, farthest]
            for point in range(len(distances)):
                distances[point] += (columns[feature, point] - coordinate) ** 2
        max_distance = 0.0
        for point in range(len(distances)):
            min_distances[point] = min(min_distances[point], distances[point])
            if min_distances[point] > max_distance:
                max_distance, farthest = min_distances[point], point
        if max_distance == 0.0:
            return count + 1
    return len(selected)
