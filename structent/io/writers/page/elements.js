// Builders of DOM elements. Strings become text nodes and are never parsed as HTML.
import { data } from "./data.js";
import { formatCommunityId, formatTopNames, getAttributeValue, getVertexName } from "./format.js";
import { getFragment } from "./navigation.js";
import { isVertex, root, topLevelIndices } from "./tree.js";

const GOLDEN_ANGLE = 137.5;

export function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Give `element` the color of the level-1 community that contains `node`. */
function setColor(element, node) {
  const hue = (210 + GOLDEN_ANGLE * topLevelIndices[node]) % 360;
  element.style.setProperty("--color", `hsl(${hue} 62% 70%)`);
  return element;
}

export function createBadge(node) {
  return setColor(createElement("span", { className: "badge" }, formatCommunityId(node)), node);
}

export function createNote(text) {
  return createElement("p", { className: "muted" }, text);
}

/** Create a one-line label: a vertex's name, or a community's identifier and top members. */
export function createLabel(node) {
  if (isVertex(node)) {
    return createElement("span", { title: getVertexName(node) }, getVertexName(node));
  }
  const names = formatTopNames(node);
  return createElement("span", { title: names }, createBadge(node), names);
}

/** Create the second line of a vertex's row: its community, its id and its attributes. */
export function createVertexNote(vertex) {
  const values = data.attributes.map((attribute) => getAttributeValue(attribute, vertex));
  if (getVertexName(vertex) !== data.ids[vertex]) values.unshift(data.ids[vertex]);
  const note = createNote(values.filter(Boolean).join(" · "));
  if (data.parent[vertex] !== root) note.prepend(createBadge(data.parent[vertex]));
  return note;
}

/** Create a bar in the color of `node`, which fills `fraction` of its row. */
export function createBar(node, fraction) {
  const bar = setColor(createElement("div", { className: "bar" }), node);
  bar.style.width = `${100 * (fraction || 0)}%`;
  return bar;
}

/** Create a row that links to `node`, with `text` at its right end. */
export function createLinkRow(node, text, ...children) {
  const properties = { className: "row", href: getFragment(node) };
  const cells = [createLabel(node), createElement("span", {}, text)];
  return createElement("a", properties, ...cells, ...children);
}
