"""The demo's graph, which every Python has: the imports between standard library modules."""

import ast
import sysconfig
import warnings
from collections.abc import Iterator
from pathlib import Path

_EXCLUDED = {"site-packages", "dist-packages", "test", "tests", "idle_test", "__pycache__"}
# The AST fields that hold statements. Most nodes are in expressions, which import nothing.
_BLOCK_FIELDS = ("body", "orelse", "handlers", "finalbody", "cases")


def build_import_graph() -> list[tuple[str, str]]:
    """Return an edge from each standard module or package to each one that it imports."""
    root = Path(sysconfig.get_path("stdlib"))
    source_paths: dict[str, list[Path]] = {}
    for entry in sorted(root.iterdir()):
        if entry.name not in _EXCLUDED and entry.stem.isidentifier():
            paths = [entry] if entry.suffix == ".py" else sorted(entry.rglob("*.py"))
            source_paths[entry.stem] = [
                path for path in paths if _EXCLUDED.isdisjoint(path.relative_to(root).parts)
            ]
    return [
        (module, imported)
        for module, paths in source_paths.items()
        for imported in sorted({name for path in paths for name in _iterate_imports(path)})
        if imported != module and source_paths.get(imported)
    ]


def _iterate_imports(path: Path) -> Iterator[str]:
    """Yield the top-level package of each absolute import in the source file at `path`."""
    with warnings.catch_warnings(action="ignore"):
        stack: list[ast.AST] = [ast.parse(path.read_bytes())]
    while stack:
        node = stack.pop()
        for field in _BLOCK_FIELDS:
            stack += getattr(node, field, ())
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]
