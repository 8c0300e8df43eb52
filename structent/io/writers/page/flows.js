// The panel's section on the flow between a community and the others at its level.
import { data } from "./data.js";
import { createBar, createElement, createLinkRow, createNote } from "./elements.js";
import { formatPercent } from "./format.js";
import { depths, vertexCount } from "./tree.js";

/** Create the list of the largest flows of `node` in `table`, which holds one direction. */
function createFlowList(id, heading, totalText, table, node) {
  const index = node - vertexCount;
  const [start, stop] = table.offsets.subarray(index, index + 2);
  const total = table.totals[index];
  const rows = Array.from(table.nodes.subarray(start, stop), (neighbor, rank) => {
    const share = table.flows[start + rank] / total;
    return createLinkRow(neighbor, formatPercent(share), createBar(neighbor, share));
  });
  const note = total ? `${totalText}: ${formatPercent(total)} of all steps, of which` : "None";
  return createElement("div", { id }, createElement("h3", {}, heading), createNote(note), ...rows);
}

/** Return the flow on the edges that leave the community `node`, or NaN if it is unavailable. */
export function getOutflow(node) {
  const isAvailable = data.flows && depths[node] <= data.flows.maxDepth;
  return isAvailable ? data.flows.outgoing.totals[node - vertexCount] : Number.NaN;
}

export function createFlowSection(node) {
  if (!data.flows) {
    return createNote("Flows are unavailable: this page was made from a tree without its graph.");
  }
  const { outgoing, incoming, maxDepth } = data.flows;
  if (depths[node] > maxDepth) return createNote(`Flows are unavailable below level ${maxDepth}.`);
  const lists = incoming
    ? [
        createFlowList("outgoing", "Sends most flow to →", "Outflow", outgoing, node),
        createFlowList("incoming", "Gets most flow from ←", "Inflow", incoming, node),
      ]
    : [createFlowList("outgoing", "Exchanges most flow with ↔", "Outflow", outgoing, node)];
  return createElement("div", { className: "flows" }, ...lists);
}
