// Queries on the tree. Nodes below `vertexCount` are vertices, and the others are communities.
// Every node precedes its parent, so the root is last.
import { data } from "./data.js";

const TOP_VERTEX_COUNT = 5;

export const vertexCount = data.ids.length;
export const root = data.parent.length - 1;

export const depths = new Int32Array(root + 1);
export const sizes = new Int32Array(root + 1).fill(1, 0, vertexCount);
const childOffsets = new Int32Array(root + 2);
// Each node's rank among its siblings, and that of its ancestor at level 1.
export const siblingIndices = new Int32Array(root + 1);
export const topLevelIndices = new Int32Array(root + 1);
// The vertices in depth-first order, and the index at which each node's vertices start.
const leafOrder = new Int32Array(vertexCount);
const leafOffsets = new Int32Array(root + 1);
const topVertices = Array.from({ length: root + 1 - vertexCount }, () => []);

export function isVertex(node) {
  return node < vertexCount;
}

/** Return the children of `node`, by decreasing volume. */
export function getChildren(node) {
  return data.children.subarray(childOffsets[node], childOffsets[node + 1]);
}

export function hasSubcommunities(node) {
  return !getChildren(node).every(isVertex);
}

/** Return the nodes from the root down to `node`. */
export function getPath(node) {
  const path = [];
  for (let ancestor = node; ancestor >= 0; ancestor = data.parent[ancestor]) path.push(ancestor);
  return path.reverse();
}

/** Return the vertices under `node`, in depth-first order. */
export function getLeaves(node) {
  return leafOrder.subarray(leafOffsets[node], leafOffsets[node] + sizes[node]);
}

/** Return the vertices under `node`, in the order of `data.ranking`. */
export function getMembers(node) {
  const start = leafOffsets[node];
  const stop = start + sizes[node];
  return data.ranking.filter(
    (vertex) => start <= leafOffsets[vertex] && leafOffsets[vertex] < stop,
  );
}

/** Return the first members of the community `node`. */
export function getTopVertices(node) {
  return topVertices[node - vertexCount];
}

/** Return the community with `label` at `level`, or -1. */
export function findCommunity(level, label) {
  return data.labels.findIndex(
    (nodeLabel, node) => nodeLabel === label && depths[node] === level && !isVertex(node),
  );
}

function indexNodes() {
  for (let node = 0; node < root; node++) {
    sizes[data.parent[node]] += sizes[node];
    childOffsets[data.parent[node] + 1]++;
  }
  for (let node = 0; node <= root; node++) childOffsets[node + 1] += childOffsets[node];
  for (let node = root; node >= vertexCount; node--) {
    let leafOffset = leafOffsets[node];
    getChildren(node).forEach((child, index) => {
      depths[child] = depths[node] + 1;
      siblingIndices[child] = index;
      topLevelIndices[child] = node === root ? index : topLevelIndices[node];
      leafOffsets[child] = leafOffset;
      if (isVertex(child)) leafOrder[leafOffset] = child;
      leafOffset += sizes[child];
    });
  }
}

function collectTopVertices() {
  for (const vertex of data.ranking) {
    // If a community's list is full, so are the lists of its ancestors.
    let node = data.parent[vertex];
    while (node >= 0 && getTopVertices(node).length < TOP_VERTEX_COUNT) {
      getTopVertices(node).push(vertex);
      node = data.parent[node];
    }
  }
}

indexNodes();
collectTopVertices();
