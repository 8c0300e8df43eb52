"""`cluster_cells` on objects that Scanpy prepared, beside `scanpy.tl.leiden`."""

import numpy as np
import pytest
from scipy import sparse

from tests.strategies import group_by_label

sc = pytest.importorskip("scanpy")

from structent.adapters.scanpy import cluster_cells  # noqa: E402

SIZES = [30, 150, 60, *[25] * 9]


@pytest.fixture(scope="module")
def prepared_cells():
    rng, cell_types = np.random.default_rng(0), np.arange(len(SIZES)).repeat(SIZES)
    counts = rng.poisson(rng.lognormal(size=(len(SIZES), 120))[cell_types])
    adata = sc.AnnData(sparse.csr_matrix(counts, dtype=np.float32))
    adata.obs["type"] = cell_types.astype(str)
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    sc.pp.pca(adata, 20)
    sc.pp.neighbors(adata, method="gauss")  # "umap" would spend the time on compilation
    adata.strings_to_categoricals()
    return adata


@pytest.fixture
def adata(prepared_cells):
    return prepared_cells.copy()


def test_labels_follow_leiden_conventions(adata, tmp_path):
    assert cluster_cells(adata) is None
    sc.tl.leiden(adata, resolution=0.2, flavor="igraph")
    labels = adata.obs["structent"]
    assert group_by_label(labels) == group_by_label(adata.obs["type"])
    assert labels.cat.categories.tolist() == adata.obs["leiden"].cat.categories.tolist()
    assert labels.value_counts(sort=False).tolist() == sorted(SIZES, reverse=True)
    adata.write_h5ad(tmp_path / "cells.h5ad")
    loaded = sc.read_h5ad(tmp_path / "cells.h5ad")
    assert loaded.obs["structent"].tolist() == labels.tolist()
    assert loaded.uns["structent"] == {"params": {"random_state": 0, "use_weights": True}}


def test_copy_leaves_the_input_unchanged(adata):
    result = cluster_cells(adata, "coarse", n_clusters=3, copy=True)
    assert result.obs["coarse"].cat.categories.tolist() == ["0", "1", "2"]
    assert "coarse" not in adata.obs
    assert "coarse" not in adata.uns


def test_restrict_to_names_subclusters_as_leiden_does(adata):
    cluster_cells(adata, restrict_to=("type", ["1", "2"]))
    sc.tl.leiden(adata, resolution=0.1, restrict_to=("type", ["1", "2"]), flavor="igraph")
    actual, expected = adata.obs["structent_R"], adata.obs["leiden_R"]
    assert actual.tolist() == expected.tolist()
    assert actual.cat.categories.tolist() == expected.cat.categories.tolist()


def test_each_way_to_select_a_graph(adata):
    halves = np.arange(adata.n_obs) % 2
    adata.obsm["halves"] = np.random.default_rng(0).normal(
        20 * halves[:, None], 1, (len(halves), 4)
    )
    sc.pp.neighbors(adata, use_rep="halves", method="gauss", key_added="other")
    for options in (
        {"neighbors_key": "other"},
        {"obsp": "other_connectivities"},
        {"adjacency": adata.obsp["other_distances"], "use_weights": False},
    ):
        labels = cluster_cells(adata, copy=True, **options).obs["structent"]
        assert group_by_label(labels) == group_by_label(halves)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"neighbors_key": "missing"}, "run scanpy.pp.neighbors first"),
        ({"obsp": "distances", "neighbors_key": "neighbors"}, "only one of"),
        ({"adjacency": np.eye(3)}, "adata has 465 cells"),
        ({"restrict_to": ("type", [1])}, "pass '1', not 1"),
        ({"restrict_to": ("type", "12")}, "a list of categories"),
        ({"restrict_to": ("type", ["99"])}, "'99' is not a category"),
    ],
)
def test_invalid_arguments_are_rejected(adata, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        cluster_cells(adata, **options)
    assert "structent" not in adata.obs
