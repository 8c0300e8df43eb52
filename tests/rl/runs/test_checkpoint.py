"""The checkpoint file format."""

import json

import numpy as np
import pytest
import torch

from structent_rl.runs import checkpoint
from tests.rl.helpers import are_states_equal


class TouchOnUnpickle:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def write_archive(path, layout, **arrays):
    np.savez(path, layout=np.frombuffer(json.dumps(layout).encode(), np.uint8), **arrays)
    return path


def test_round_trip_preserves_values_and_types(tmp_path):
    state = {
        "tensor": torch.arange(3.0),
        7: [np.eye(2, dtype=np.uint8), np.float32(0.1), (1, None, "dict")],
        "nested": {"array": 2**100, "inf": -np.inf},
    }
    checkpoint.save(tmp_path / "file", state)
    version, loaded = checkpoint.load(tmp_path / "file")
    assert version == 2
    assert are_states_equal(state, loaded)
    assert list(map(type, loaded[7])) == [np.ndarray, np.float32, tuple]
    assert checkpoint.load(tmp_path / "file", keys={"nested"})[1] == {"nested": state["nested"]}


def test_pickled_array_is_refused_without_running_code(tmp_path):
    layout = {"format": 2, "state": {"dict": [["learner", {"array": "0"}]]}}
    pickled = np.array([TouchOnUnpickle(tmp_path / "executed")])
    with pytest.raises(ValueError, match=r"not a readable checkpoint.*allow_pickle"):
        checkpoint.load(write_archive(tmp_path / "file.npz", layout, **{"0": pickled}))
    assert not (tmp_path / "executed").exists()


def test_newer_format_is_refused(tmp_path):
    with pytest.raises(ValueError, match="format 3 needs a newer structent"):
        checkpoint.load(write_archive(tmp_path / "file.npz", {"format": 3}))


def test_truncated_file_is_refused(finished_run, tmp_path):
    (tmp_path / "file").write_bytes((finished_run / "checkpoint.npz").read_bytes()[:5000])
    with pytest.raises(ValueError, match="not a readable checkpoint"):
        checkpoint.load(tmp_path / "file")


@pytest.mark.parametrize(("value", "expected"), [(1.0, True), (np.nan, False), (np.inf, False)])
def test_is_finite_inspects_nested_tensors(value, expected):
    assert checkpoint.is_finite({"a": [(torch.tensor([0, value]),)], "b": np.inf}) is expected
