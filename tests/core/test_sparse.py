"""The sparse builders and the union-find, against dense and naive versions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from structent.core import sparse as core_sparse
from structent.core.executor import Executor
from structent.core.sparse import build_csr, transpose_rows
from structent.core.union_find import find_root
from tests.strategies import seeds


def assert_rows_equal(rows, dense):
    expected = sparse.csr_array(dense)
    assert rows.start.tolist() == expected.indptr[:-1].tolist()
    assert rows.stop.tolist() == expected.indptr[1:].tolist()
    assert np.array_equal(rows.column, expected.indices)
    assert np.array_equal(rows.value, expected.data)


def check_builders(size, count, mirrored, seed, executor):
    generator = np.random.default_rng(seed)
    row, column = (size * generator.random((2, count)) ** 3).astype(np.uint32)
    value, expected = (
        generator.random(count) * (generator.random(count) < 0.9),
        np.zeros((size,) * 2),
    )
    for u, v, weight in zip(row.tolist(), column.tolist(), value.tolist(), strict=True):
        expected[u, v] += weight
        if mirrored and u != v:
            expected[v, u] += weight
    rows = build_csr(size, row, column, value, mirrored, executor)
    assert_rows_equal(rows, expected)
    assert_rows_equal(transpose_rows(rows, executor), expected.T)


@given(st.integers(0, 9), st.integers(0, 30), st.booleans(), seeds)
def test_small_matrices_match_a_dense_loop(size, count, mirrored, seed):
    check_builders(size, count if size else 0, mirrored, seed, None)


@pytest.mark.parametrize(
    ("size", "mirrored", "threads"), [(1, True, 1), (700, False, 1), (1025, True, 3)]
)
def test_bucketed_sorts_match_a_dense_loop(monkeypatch, size, mirrored, threads):
    monkeypatch.setattr(core_sparse, "_MIN_BUCKETED_ENTRIES", 1 << 12)
    monkeypatch.setattr(core_sparse, "_BUCKET_ENTRIES", 1 << 8)
    check_builders(size, 60_000, mirrored, 0, Executor(threads))


@given(seeds)
def test_find_root_matches_a_walk_along_the_original_parents(seed):
    generator = np.random.default_rng(seed)
    original = np.maximum(np.arange(30) - generator.integers(4, size=30), 0)
    parent = original.copy()
    for node in generator.permutation(30):
        expected = node
        while original[expected] != expected:
            expected = original[expected]
        assert find_root(parent, node) == expected
