"""Cluster points: communities of their neighbour graph, merged under a unimodal null model."""

from structent.core.extras import import_optional

import_optional("sklearn", "sklearn", "structent.cluster")

from structent.cluster.estimator import StructuralEntropyClustering  # noqa: E402

__all__ = ["StructuralEntropyClustering"]
