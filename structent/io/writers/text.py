"""A tree as plain text."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from structent.io.writers.record import TreeRecord, TreeStatistics

_MAX_SUMMARY_LEVELS = 8
_MAX_OUTLINE_ATTRIBUTES = 2
_MAX_OUTLINE_VALUES = 3


class OutlineLine(NamedTuple):
    """One line of an outline: a community, or the remaining siblings together."""

    depth: int
    volume: float
    text: str
    attribute_summaries: tuple[str, ...] = ()


def format_name(name: Hashable, max_length: int = 60) -> str:
    """Return `name` cut to `max_length` characters, with its control characters escaped."""
    text = str(name)
    text = text if len(text) <= max_length else text[: max_length - 3] + "..."
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def format_vertex_count(count: int) -> str:
    """Return `count` with "vertex" or "vertices"."""
    return "1 vertex" if count == 1 else f"{count:,} vertices"


def format_summary(statistics: TreeStatistics) -> str:
    """Return the tree's size, community counts and entropy in one line."""
    counts = [f"{count:,}" for count in statistics.community_counts]
    if len(counts) > _MAX_SUMMARY_LEVELS:
        counts[_MAX_SUMMARY_LEVELS - 2 : -1] = ["..."]
    saved_bits = max(statistics.one_dimensional_entropy - statistics.entropy, 0.0)
    return (
        f"{format_vertex_count(statistics.vertex_count)}, height {statistics.height}, "
        f"communities per level {' > '.join(counts) or 'none'}, {statistics.entropy:.4f} bits, "
        f"{saved_bits:.4f} saved of {statistics.one_dimensional_entropy:.4f}"
    )


def format_attribute_summary(tree: TreeRecord, node: int, attribute: str, value_count: int) -> str:
    """Return the `value_count` most common values of `attribute` under `node`, with percentages."""
    shares = (
        f"{format_name(value, 40)} {count / tree.size[node]:.0%}"
        for value, count in tree.count_attribute_values(node, attribute)[:value_count]
    )
    return f"{format_name(attribute, 40)}: {', '.join(shares) or 'no values'}"


def iterate_outline(
    tree: TreeRecord, max_depth: int, max_children: int, max_names: int
) -> Iterator[OutlineLine]:
    """Yield the communities down to `max_depth` in preorder, with `max_names` vertices each.

    Of each node, only the `max_children` children of largest volume are listed.
    """
    stack: list[int | OutlineLine] = [tree.root]
    while stack:
        item = stack.pop()
        if isinstance(item, OutlineLine):
            yield item
            continue
        depth, children = int(tree.depth[item]), tree.get_children(item)
        if depth:
            yield _describe_community(tree, item, max_names)
        if depth < max_depth and (not depth or (children >= tree.vertex_count).any()):
            if len(rest := children[max_children:]):
                text = f"in {len(rest):,} more, {format_vertex_count(int(tree.size[rest].sum()))}"
                stack.append(OutlineLine(depth + 1, tree.volume[rest].sum(), text))
            stack.extend(reversed(children[:max_children].tolist()))


def _describe_community(tree: TreeRecord, node: int, max_names: int) -> OutlineLine:
    names = [format_name(tree.get_display_name(v)) for v in tree.find_top_vertices(node, max_names)]
    if tree.size[node] > max_names:
        names.append("...")
    prefix = f"[{tree.community_id[node]}] " if tree.community_id[node] >= 0 else ""
    text = f"{prefix}{format_vertex_count(tree.size[node])}: {', '.join(names)}"
    summaries = tuple(
        format_attribute_summary(tree, node, attribute, _MAX_OUTLINE_VALUES)
        for attribute in tree.categorical_attributes[:_MAX_OUTLINE_ATTRIBUTES]
    )
    return OutlineLine(int(tree.depth[node]), tree.volume[node], text, summaries)


def format_outline(tree: TreeRecord, max_depth: int, max_children: int, max_names: int) -> str:
    """Return the lines of `iterate_outline`, indented by depth, each with its volume."""
    lines = []
    for line in iterate_outline(tree, max_depth, max_children, max_names):
        indent = "    " * (line.depth - 1)
        lines.append(f"{indent}{line.volume:6.1%} {line.text}")
        lines.extend(f"{indent}{'':6} {summary}" for summary in line.attribute_summaries)
    return "\n".join(lines)
