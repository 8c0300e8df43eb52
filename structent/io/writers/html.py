"""A tree as HTML. Names enter it only escaped, or as JSON data that a script shows as text."""

import json
import re
from base64 import b64encode
from graphlib import TopologicalSorter
from hashlib import sha256
from html import escape
from importlib import resources
from string import Template
from typing import Any

from structent.io.writers import text
from structent.io.writers.page_data import build_page_data
from structent.io.writers.record import TreeRecord

_IMPORT_STATEMENT = re.compile(r'^import \{[^}]*\} from "\./(.+)";\n', re.MULTILINE)
_EXPORT_KEYWORD = re.compile(r"^export ", re.MULTILINE)


def render_fragment(tree: TreeRecord) -> str:
    """Return a short outline with bars, for a notebook. It needs no script."""
    rows = "".join(
        f'<div style="display:flex;gap:.6em;align-items:center;margin-left:{2 * line.depth - 2}em">'
        '<span style="flex:0 0 6em;height:.7em;background:#8883">'
        f'<span style="display:block;height:100%;width:{line.volume:.1%};background:#47a"></span>'
        f'</span><span style="flex:0 0 3.5em;text-align:right">{line.volume:.1%}</span>'
        f"<span>{'<br>'.join(map(escape, (line.text, *line.attribute_summaries)))}</span></div>"
        for line in text.iterate_outline(tree, max_depth=2, max_children=5, max_names=5)
    )
    # The classes keep MathJax from parsing a name with dollar signs as a formula.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p><b>EncodingTree</b>: {escape(text.format_summary(tree.statistics))}</p>{rows}</div>"
    )


def render_page(tree: TreeRecord, title: str, edge_flow: Any) -> str:
    """Return the explorer page, which needs no other file.

    `edge_flow` is the flow on each edge as a SciPy sparse matrix in leaf order, with the source as
    row. If it is None, the page says that flows are unavailable.
    """
    data = json.dumps(build_page_data(tree, edge_flow), separators=(",", ":"))
    script = _bundle_modules("main.js")
    return Template(_read_asset("index.html")).substitute(
        title=escape(title),
        style=_read_asset("style.css"),
        data=data.replace("<", "\\u003c"),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def _read_asset(name: str) -> str:
    return resources.files("structent.io.writers").joinpath("page", name).read_text("utf-8")


def _bundle_modules(entry_name: str) -> str:
    """Join the module `entry_name` and its dependencies into one script, dependencies first.

    The modules then share a scope, so their top-level names must differ.
    """
    sources, pending = {}, [entry_name]
    while pending:
        if (name := pending.pop()) not in sources:
            sources[name] = _read_asset(name)
            pending += _IMPORT_STATEMENT.findall(sources[name])
    imports = {name: _IMPORT_STATEMENT.findall(source) for name, source in sources.items()}
    script = "\n".join(sources[name] for name in TopologicalSorter(imports).static_order())
    return _EXPORT_KEYWORD.sub("", _IMPORT_STATEMENT.sub("", script))
