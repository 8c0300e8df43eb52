from importlib.util import find_spec
from pathlib import Path

import pytest

# Paths are not collected if the package that they require is not installed.
_PATHS_BY_REQUIREMENT = {
    "torch_geometric": ["structent/pyg", "docs/pyg.md"],
    "stable_baselines3": [
        "structent_rl",
        "tests/rl",
        "docs/runs.md",
        "docs/states.md",
        "docs/skills.md",
        "docs/roles.md",
    ],
    "gymnasium_robotics": ["structent_rl/envs/robots"],
    "jaxmarl": ["structent_rl/envs/multiagent/smax.py"],
}


@pytest.fixture(autouse=True)
def _run_doctests_in_temporary_directory(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))


def pytest_ignore_collect(collection_path):
    """Ignore paths whose requirement is missing. pytest never calls this for `testpaths` itself."""
    missing = [
        path
        for package in _PATHS_BY_REQUIREMENT
        if not find_spec(package)
        for path in _PATHS_BY_REQUIREMENT[package]
    ]
    return any(collection_path.is_relative_to(Path(__file__).parent / p) for p in missing) or None


def pytest_collection_modifyitems(items):
    """Run the learners last: once JAX has started its threads, forking is unsafe."""
    items.sort(key=lambda item: item.nodeid.startswith("tests/rl/"))
