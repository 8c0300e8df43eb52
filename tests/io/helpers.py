"""Functions that the tests of the readers share."""

import io

import structent as se


def read_content(content, directed=True, name=None, **options):
    """Read the text or bytes `content` as if it were a file called `name`."""
    file = io.BytesIO(content if isinstance(content, bytes) else content.encode())
    if name:
        file.name = name
    return se.read_graph(file, directed, **options)


def list_edges(graph):
    """Return the edges of an `EdgeList` as (source name, target name, weight)."""
    rows = zip(graph.source, graph.target, graph.weight, strict=True)
    return [(graph.vertices[u], graph.vertices[v], weight) for u, v, weight in rows]


def read_triples(content, directed=True, name=None, **options):
    """Return the edges in `content` as (source name, target name, weight)."""
    return list_edges(read_content(content, directed, name, **options))


def shorten_id(value):
    """Return a short test id for a parameter `value`."""
    return repr(value)[:40]
