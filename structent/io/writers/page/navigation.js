// The selected node is stored in the URL fragment, so history, reloads and links restore it.
import { data } from "./data.js";
import { depths, findCommunity, isVertex, root } from "./tree.js";

export function getFragment(node) {
  if (node === root) return "#all";
  return isVertex(node) ? `#leaf=${node}` : `#level=${depths[node]}&community=${data.labels[node]}`;
}

/** Return the node that the URL names, or the root if it names none. */
export function getSelectedNode() {
  const leaf = /^#leaf=(\d+)$/.exec(location.hash);
  if (leaf && isVertex(Number(leaf[1]))) return Number(leaf[1]);
  const community = /^#level=(\d+)&community=(\d+)$/.exec(location.hash);
  const node = community ? findCommunity(Number(community[1]), Number(community[2])) : -1;
  return node < 0 ? root : node;
}

export function selectNode(node) {
  if (node !== getSelectedNode()) location.hash = getFragment(node);
}

export function selectParent() {
  const node = getSelectedNode();
  if (node !== root) selectNode(data.parent[node]);
}
