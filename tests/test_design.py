"""The design page is checked against the code."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGE = (ROOT / "docs/design.md").read_text()


def parse_layer_table(package):
    """Return each subpackage's row index in the table of `package`."""
    table = re.search(rf"^\| `{package}\.` .*?\n\n", PAGE, re.S | re.M)[0].splitlines()[2:-1]
    cells = (line.split("|")[1] for line in table)
    return {
        name: index for index, cell in enumerate(cells) for name in re.findall(r"`(\w+)`", cell)
    }


def iterate_imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{name.name}".split(".") for name in node.names)
        elif isinstance(node, ast.Import):
            yield from (name.name.split(".") for name in node.names)


@pytest.mark.parametrize("package", ["structent", "structent_rl"])
def test_imports_refer_only_to_lower_layers(package):
    rows = parse_layer_table(package)
    for path in (ROOT / package).rglob("*.py"):
        subpackage = path.relative_to(ROOT / package).parts[0].removesuffix(".py")
        for top, *rest in iterate_imports(path):
            assert (package, top) != ("structent", "structent_rl"), path
            if top == package and rest and rest[0] in rows and not subpackage.startswith("__"):
                assert rest[0] == subpackage or rows[rest[0]] > rows[subpackage], (path, rest)


def test_each_function_and_test_that_the_page_names_exists():
    references = re.findall(r"`([\w/]+\.py)::(\w+)`", PAGE)
    assert len(references) > 40
    for file, name in references:
        directories = ["tests"] if "test_" in file else ["structent", "structent_rl"]
        (path,) = (
            candidate
            for directory in directories
            if (candidate := ROOT / directory / file).exists()
        )
        assert re.search(rf"(def|class) {name}\b", path.read_text()), (file, name)
