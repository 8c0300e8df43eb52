"""Compilation and its cache, in fresh processes."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from pytest import approx

import structent as se


def run_python(code, directory=None, **environment):
    command = [sys.executable, "-c", code]
    process = subprocess.run(
        command, cwd=directory, env=os.environ | environment, capture_output=True, text=True
    )
    assert (process.returncode, process.stderr) == (0, "")
    return process.stdout


@pytest.fixture
def project(tmp_path):
    """A copy of `core`, and a kernel in `structent_rl` that uses a constant from `structent`."""
    core = Path(se.__file__).parent / "core"
    shutil.copytree(core, tmp_path / "structent/core", ignore=lambda *_: ["__pycache__"])
    (tmp_path / "structent_rl").mkdir()
    for name, source in {
        "structent/__init__.py": "",
        "structent/limit.py": "LIMIT = 1",
        "structent_rl/__init__.py": "",
        "structent_rl/limit.py": "from structent.limit import LIMIT",
        "structent_rl/probe.py": "from structent.core.jit import kernel\n"
        "from structent_rl.limit import LIMIT\n"
        "@kernel\ndef add_limit(x):\n    return x + LIMIT",
    }.items():
        (tmp_path / name).write_text(source)
    return tmp_path


def run_probe(project, before_import="", before_call=""):
    """Return the kernel's results for two types, and how many of those came from the cache."""
    code = f"""{before_import}
from structent_rl.probe import add_limit
{before_call}
print(add_limit(1), add_limit(0.5), len(add_limit.stats.cache_hits))"""
    return run_python(code, project, NUMBA_CACHE_DIR=str(project / "cache")).strip()


def test_the_cache_keeps_each_type_and_follows_transitive_imports(project):
    assert [run_probe(project), run_probe(project)] == ["2 1.5 0", "2 1.5 2"]
    (project / "structent/limit.py").write_text("LIMIT = 20")
    assert run_probe(project) == "21 20.5 0"


def test_damaged_cache_files_are_compiled_again(project):
    run_probe(project)
    truncated, corrupted = (project / "cache").rglob("*.nbc")
    truncated.write_bytes(truncated.read_bytes()[:100])
    content = bytearray(corrupted.read_bytes())
    content[len(content) // 4] ^= 1
    corrupted.write_bytes(content)
    assert [run_probe(project), run_probe(project)] == ["2 1.5 0", "2 1.5 2"]


@pytest.mark.parametrize("moment", ["before_import", "before_call"])
def test_kernels_run_without_a_writable_cache(project, moment):
    code = """import tempfile
def refuse_write(*args, **kwargs):
    raise PermissionError
tempfile.TemporaryFile = refuse_write  # Numba tests a directory with this"""
    assert run_probe(project, **{moment: code}) == "2 1.5 0"
    assert not list(project.rglob("*.nbc"))


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_gets_one_compilation_notice(project):
    import pty

    controller, terminal = pty.openpty()
    shutil.copy(project / "structent_rl/probe.py", project / "structent")
    code = "from structent.probe import add_limit; add_limit(1); add_limit(0.5)"
    subprocess.run([sys.executable, "-c", code], cwd=project, stderr=terminal, check=True)
    os.close(terminal)
    assert os.read(controller, 1000).count(b"compiling kernels") == 1
    os.close(controller)


def test_import_compiles_nothing_and_loads_no_optional_library():
    code = """import sys, numba.core.event as event
with event.install_recorder("numba:compile") as record:
    import structent
optional = {"torch", "matplotlib", "pandas", "networkx", "igraph", "pyarrow", "tqdm"}
print(len(record.buffer), optional & set(sys.modules))"""
    assert run_python(code) == "0 set()\n"


def test_the_hash_seed_does_not_change_the_tree():
    code = """import structent as se
tree = se.optimize(list(zip("abcdef", "bcdefa")), 3, directed=False)
print(tree.vertices, tree.parent)"""
    assert run_python(code, PYTHONHASHSEED="1") == run_python(code, PYTHONHASHSEED="2")


def test_results_are_the_same_without_the_jit():
    code = """import numpy as np, structent as se
from scipy import sparse
generator = np.random.default_rng(0)
W = generator.random((14, 14)) * (generator.random((14, 14)) < 0.2)
bands = generator.uniform(1, 2, (4, 300))
grid = sparse.diags_array(bands, offsets=[-5, -1, 1, 5], shape=(300, 300))
trees = [se.optimize(W, 3, method=m) for m in ("multilevel", "merge-combine", "stretch-compress")]
trees += [se.detect_communities(W + W.T), se.optimize(se.knn_graph(W, 3), effort="fast")]
flows = [se.flow(grid), se.flow(W, adjust="minimal"), se.flow([(0, 1), (1, 0)])]
print([result.entropy for result in trees + flows])"""
    compiled, uncompiled = (json.loads(run_python(code, NUMBA_DISABLE_JIT=flag)) for flag in "01")
    assert uncompiled == approx(compiled, rel=1e-9)
