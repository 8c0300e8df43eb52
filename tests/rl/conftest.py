import pytest
import torch

from tests.rl import toy_envs  # noqa: F401  (registers the ids)


@pytest.fixture(autouse=True, scope="session")
def _use_one_thread():
    torch.set_num_threads(1)
