// The panel that describes the selected community or vertex.
import { data } from "./data.js";
import {
  createElement,
  createLabel,
  createLinkRow,
  createNote,
  createVertexNote,
} from "./elements.js";
import { copyMembers, downloadMembers } from "./export.js";
import { createFlowSection, getOutflow } from "./flows.js";
import {
  formatCommonValues,
  formatCommunityId,
  formatPercent,
  formatSize,
  formatTitle,
  getAttributeValue,
} from "./format.js";
import { depths, getMembers, getPath, isVertex, root, sizes, vertexCount } from "./tree.js";
import { VirtualList } from "./virtual-list.js";

const MEMBER_ROW_HEIGHT = 44;
const COMMON_VALUE_COUNT = 3;
// A smaller share of restarts is rounding error.
const MIN_RESTART_SHARE = 1e-4;
const GLOSSARY = [
  ["Level", "Level 1 has the largest communities. Each further level divides those above it."],
  ["L1-4", "Community 4 at level 1. The names beside it are its most visited members."],
  [
    "Visits",
    "A random walk keeps following edges, so it visits well-linked vertices most. It restarts where it would be trapped.",
  ],
  ["Flow", "The steps of that walk from one community to another."],
  ["Bars", "Each column has its own scale. Gaps divide a bar into its largest subcommunities."],
  ["Colors", "Everything in one level-1 community has the same color."],
  ["Keys", "↑ and ↓ move in a list, Enter opens, Escape goes up a level, and / searches."],
];

/** Create a description list from `[term, description]` pairs, omitting empty descriptions. */
function createDescriptionList(pairs) {
  const items = pairs
    .filter(([, description]) => description)
    .flatMap(([term, text]) => [createElement("dt", {}, term), createElement("dd", {}, text)]);
  return createElement("dl", {}, ...items);
}

function createSection(heading, ...children) {
  return createElement("div", {}, createElement("h3", {}, heading), ...children);
}

function createAttributeSections(node) {
  const pairs = data.attributes
    .filter(({ isCategorical }) => isCategorical)
    .map((attribute) => [attribute.name, formatCommonValues(attribute, node, COMMON_VALUE_COUNT)]);
  return pairs.length ? [createSection("Commonest values", createDescriptionList(pairs))] : [];
}

function createRootSections() {
  return [
    createSection("How to read this page", createDescriptionList(GLOSSARY)),
    ...createAttributeSections(root),
    ...(data.flows ? [] : [createFlowSection(root)]),
  ];
}

function createCommunitySections(node) {
  const volume = data.volume[node];
  const internalShare = Math.max(1 - data.cut[node] / volume, 0);
  const restartShare = 1 - internalShare - getOutflow(node) / volume;
  const restartText = `${formatPercent(restartShare)} of its steps follow no edge`;
  const facts = [
    ["Size", `${formatSize(node)}, ${formatPercent(sizes[node] / vertexCount)} of all`],
    ["Share", `${formatPercent(volume)} of all visits`],
    ["Cohesion", volume && `${formatPercent(internalShare)} of its steps stay inside it`],
    ["Restarts", restartShare > MIN_RESTART_SHARE && restartText],
  ];
  return [createDescriptionList(facts), ...createAttributeSections(node), createFlowSection(node)];
}

function createVertexSections(vertex) {
  const facts = [
    ["Id", data.names && data.ids[vertex]],
    ["Share", `${formatPercent(data.volume[vertex])} of all visits`],
    ...data.attributes.map((attribute) => [attribute.name, getAttributeValue(attribute, vertex)]),
  ];
  const communities = createElement("div", { id: "ancestors" });
  for (const node of getPath(vertex).slice(1, -1)) {
    communities.append(createLinkRow(node, `level ${depths[node]}, ${formatSize(node)}`));
  }
  if (depths[vertex] === 1) communities.append(createNote("It is in no community."));
  return [createDescriptionList(facts), createSection("Its community at each level", communities)];
}

/** Create the heading and export buttons of the member list of the community `node`. */
function createMemberToolbar(node, heading) {
  const status = createElement("p", { className: "muted", role: "status" });
  const downloadButton = createElement("button", {}, "Download CSV");
  const copyButton = createElement("button", {}, "Copy");
  downloadButton.addEventListener("click", () => downloadMembers(node));
  copyButton.addEventListener("click", async () => {
    status.textContent = await copyMembers(node);
  });
  const children = [createElement("h3", {}, heading), downloadButton, copyButton, status];
  return createElement("div", { className: "toolbar" }, ...children);
}

/** Describe `node`. Returns the list of its members, or for a vertex those of its parent. */
export function renderPanel(node) {
  const community = isVertex(node) ? data.parent[node] : node;
  const scope = community === root ? "" : ` in ${formatCommunityId(community)}`;
  const label = `${formatSize(community)}${scope}`;
  const members = getMembers(community);
  const list = new VirtualList({
    id: "members",
    label,
    nodes: members,
    selectedNode: node,
    rowHeight: MEMBER_ROW_HEIGHT,
    createCells: (vertex) => [
      createLabel(vertex),
      createElement("span", { title: "Share of all visits" }, formatPercent(data.volume[vertex])),
      createVertexNote(vertex),
    ],
  });
  const createSections = isVertex(node) ? createVertexSections : createCommunitySections;
  const panel = document.getElementById("panel");
  panel.replaceChildren(
    createElement("h2", {}, formatTitle(node)),
    ...(node === root ? createRootSections() : createSections(node)),
    createElement("div", {}, createMemberToolbar(community, label), list.element),
  );
  panel.scrollTop = 0;
  list.activateRow(members.indexOf(node), true);
  return list;
}
