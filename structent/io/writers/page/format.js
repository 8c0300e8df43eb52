// The text that describes nodes, counts and shares.
import { data } from "./data.js";
import { depths, getLeaves, getTopVertices, isVertex, root, sizes } from "./tree.js";

const PERCENT_FORMAT = new Intl.NumberFormat("en", {
  style: "percent",
  maximumSignificantDigits: 3,
});

export function formatPercent(share) {
  return share > 0 && share < 1e-6 ? "<0.0001%" : PERCENT_FORMAT.format(share);
}

export function formatCount(count, singular, plural) {
  return `${count.toLocaleString("en")} ${count === 1 ? singular : plural}`;
}

export function formatSize(node) {
  return formatCount(sizes[node], "vertex", "vertices");
}

export function getVertexName(vertex) {
  return (data.names ?? data.ids)[vertex];
}

/** Return the identifier of the community `node`: "L2-17" is label 17 at level 2. */
export function formatCommunityId(node) {
  return `L${depths[node]}-${data.labels[node]}`;
}

export function formatTitle(node) {
  if (node === root) return "All vertices";
  return isVertex(node) ? getVertexName(node) : `Community ${formatCommunityId(node)}`;
}

export function formatTopNames(node) {
  const names = getTopVertices(node).map(getVertexName);
  return names.join(", ") + (sizes[node] > names.length ? ", …" : "");
}

/** Return the value of `attribute` at `vertex`, or "" if it is missing. */
export function getAttributeValue(attribute, vertex) {
  return attribute.values[attribute.codes[vertex]] ?? "";
}

/** List the `maxCount` commonest values of `attribute` under `node`, with their shares. */
export function formatCommonValues(attribute, node, maxCount) {
  const counts = new Map();
  for (const vertex of getLeaves(node)) {
    const code = attribute.codes[vertex];
    if (code >= 0) counts.set(code, (counts.get(code) ?? 0) + 1);
  }
  return [...counts]
    .sort((first, second) => second[1] - first[1])
    .slice(0, maxCount)
    .map(([code, count]) => `${attribute.values[code]} ${formatPercent(count / sizes[node])}`)
    .join(", ");
}
