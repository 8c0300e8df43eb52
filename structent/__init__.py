"""Structural entropy of directed and undirected graphs, and the hierarchies that minimize it."""

from structent import plot
from structent.analysis import community_flow, compute_membership, firmness
from structent.api import detect_communities, encode, entropy, flow, optimize
from structent.batch import detect_communities_many, optimize_many
from structent.core.errors import ConvergenceError
from structent.graph.edge_list import EdgeList
from structent.io.registry import read_graph
from structent.neighbors.graph import knn_graph
from structent.tracking import CommunityHistory, track_communities
from structent.tree.encoding_tree import EncodingTree
from structent.walk.flow import Flow

__version__ = "0.4.0"
__all__ = [
    "CommunityHistory",
    "ConvergenceError",
    "EdgeList",
    "EncodingTree",
    "Flow",
    "community_flow",
    "compute_membership",
    "detect_communities",
    "detect_communities_many",
    "encode",
    "entropy",
    "firmness",
    "flow",
    "knn_graph",
    "optimize",
    "optimize_many",
    "plot",
    "read_graph",
    "track_communities",
]
