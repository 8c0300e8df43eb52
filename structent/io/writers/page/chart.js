// The bar chart: one column for each level on the path to the selected node.
import { data } from "./data.js";
import { createBar, createElement, createLabel, createNote } from "./elements.js";
import {
  formatCommonValues,
  formatCommunityId,
  formatCount,
  formatPercent,
  formatSize,
} from "./format.js";
import {
  depths,
  getChildren,
  getPath,
  hasSubcommunities,
  isVertex,
  root,
  siblingIndices,
} from "./tree.js";
import { VirtualList } from "./virtual-list.js";

const MAX_COLUMN_COUNT = 2;
const CHART_ROW_HEIGHT = 58;
// A bar is divided only where the segment is at least this fraction of a full row.
const MIN_SEGMENT_FRACTION = 0.012;

// The list that shows each node's children, and the state of the lists shown earlier.
const visibleLists = new Map();
const listStates = new Map();

/** Describe `children`, for example as "12 communities and 3 single vertices". */
function formatChildCount(children) {
  const singleCount = children.filter(isVertex).length;
  const counts = [
    [children.length - singleCount, "community", "communities"],
    [singleCount, "single vertex", "single vertices"],
  ];
  return counts
    .filter(([count]) => count)
    .map((count) => formatCount(...count))
    .join(" and ");
}

/** Create the bar of `node`, with a segment for each subcommunity that is wide enough. */
function createSegmentedBar(node, maxVolume) {
  const bar = createBar(node, data.volume[node] / maxVolume);
  for (const child of hasSubcommunities(node) ? getChildren(node) : []) {
    if (!(data.volume[child] > MIN_SEGMENT_FRACTION * maxVolume)) break;
    const segment = bar.appendChild(createElement("span", {}));
    segment.style.width = `${(100 * data.volume[child]) / data.volume[node]}%`;
  }
  return bar;
}

function createChartCells(node, maxVolume) {
  const details = [isVertex(node) ? "single vertex" : formatSize(node)];
  for (const attribute of data.attributes.filter(({ isCategorical }) => isCategorical)) {
    details.push(formatCommonValues(attribute, node, 1));
  }
  return [
    createLabel(node),
    createElement("span", {}, formatPercent(data.volume[node])),
    createNote(details.filter(Boolean).join(" · ")),
    createSegmentedBar(node, maxVolume),
  ];
}

/** Append the column of the children of `parent`, with `selectedNode` highlighted. */
function appendColumn(container, parent, selectedNode) {
  const nodes = getChildren(parent);
  const level = depths[parent] + 1;
  const scope = parent === root ? "" : ` in ${formatCommunityId(parent)}`;
  const label = `Level ${level}${scope}: ${formatChildCount(nodes) || "no vertices"}`;
  const list = new VirtualList({
    id: `level-${level}`,
    label,
    nodes,
    selectedNode,
    rowHeight: CHART_ROW_HEIGHT,
    createCells: (node) => createChartCells(node, data.volume[nodes[0]]),
  });
  const heading = createElement("h3", { title: label }, label);
  container.append(createElement("div", { className: "column" }, heading, list.element));
  visibleLists.set(parent, list);

  const { scrollTop = 0, activeIndex = 0 } = listStates.get(parent) ?? {};
  list.element.scrollTop = scrollTop;
  list.activateRow(siblingIndices[selectedNode] ?? activeIndex, true);
  return list;
}

/** Show the last levels on the path to `node`, and return the list of the deepest. */
export function renderChart(node) {
  for (const [parent, { element, activeIndex }] of visibleLists) {
    listStates.set(parent, { scrollTop: element.scrollTop, activeIndex });
  }
  visibleLists.clear();
  const container = document.getElementById("columns");
  container.replaceChildren();
  const path = getPath(node);
  return path
    .filter((parent) => parent === root || hasSubcommunities(parent))
    .slice(-MAX_COLUMN_COUNT)
    .map((parent) => appendColumn(container, parent, path[depths[parent] + 1]))
    .at(-1);
}
