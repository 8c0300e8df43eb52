"""Types of the graph and tree settings that the methods share. Does not import PyTorch."""

from typing import Literal

from pydantic import PositiveInt

NeighborCount = PositiveInt | Literal["auto", "minimum", "first-minimum"]
Metric = Literal["pearson", "cosine", "gaussian"]
TreeMethod = Literal["multilevel", "stretch-compress", "merge-combine"]
