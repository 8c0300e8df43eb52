"""A priority queue and linked lists in plain arrays, for the greedy kernels."""

import numpy as np

from structent.core.arrays import FloatArray, IndexArray
from structent.core.jit import inline_kernel

ABSENT = -np.inf


def allocate_queue(count: int) -> FloatArray:
    """Allocate a queue of the items `0..count-1`, all with the key ABSENT.

    It is a tournament tree: the keys are its leaves, and each node holds the maximum below it.
    """
    return np.full(2 << max(count - 1, 1).bit_length(), ABSENT)


@inline_kernel
def set_key(queue: FloatArray, item: int, key: float) -> None:
    """Change an item's key."""
    index = np.uint64(len(queue) // 2 + item)
    while index and queue[index] != key:
        queue[index] = key
        key = max(key, queue[index ^ np.uint64(1)])
        index >>= np.uint64(1)


@inline_kernel
def find_max_item(queue: FloatArray) -> int:
    """Return the first item with the highest key, which is `queue[1]`."""
    index = 1
    while index < len(queue) // 2:
        index = 2 * index + (queue[2 * index + 1] > queue[2 * index])
    return index - len(queue) // 2


def allocate_lists(count: int) -> IndexArray:
    """Allocate `count` cells, each its own circular list. A row is (next, previous, length)."""
    cells = np.zeros((count, 3), np.uint32)
    cells[:, 0] = cells[:, 1] = np.arange(count)
    return cells


@inline_kernel
def insert_cell(cells: IndexArray, head: int, cell: int) -> None:
    """Insert `cell` at the front of the list whose sentinel is `head`."""
    next_cell = cells[head, 0]
    cells[cell, 0], cells[cell, 1] = next_cell, head
    cells[head, 0] = cells[next_cell, 1] = cell
    cells[head, 2] += 1


@inline_kernel
def remove_cell(cells: IndexArray, head: int, cell: int) -> None:
    """Remove `cell` from the list whose sentinel is `head`."""
    next_cell, previous_cell = cells[cell, 0], cells[cell, 1]
    cells[previous_cell, 0], cells[next_cell, 1] = next_cell, previous_cell
    cells[head, 2] -= 1
