// The entry point: renders the selected node, and again whenever the URL fragment changes.
import { renderChart } from "./chart.js";
import { data } from "./data.js";
import { createElement } from "./elements.js";
import { formatCount, formatSize, formatTitle } from "./format.js";
import { getFragment, getSelectedNode, selectParent } from "./navigation.js";
import { renderPanel } from "./panel.js";
import { initializeSearch, searchInput } from "./search.js";
import { depths, getPath, hasSubcommunities, isVertex, root, vertexCount } from "./tree.js";

const pageTitle = document.title;

function renderSummary() {
  const communityDepths = depths.subarray(vertexCount, root);
  const levelCount = communityDepths.reduce((count, depth) => Math.max(count, depth), 0);
  const communities = formatCount(communityDepths.length, "community", "communities");
  const levels = levelCount ? ` on ${formatCount(levelCount, "level", "levels")}` : "";
  const direction = data.flows?.incoming ? ", with directed flows" : "";
  document.getElementById("summary").textContent =
    `${formatSize(root)} in ${communities}${levels}${direction}`;
}

function renderBreadcrumb(node) {
  const breadcrumb = document.getElementById("breadcrumb");
  breadcrumb.replaceChildren();
  for (const ancestor of getPath(node).slice(0, -1)) {
    breadcrumb.append(
      createElement("a", { href: getFragment(ancestor) }, formatTitle(ancestor)),
      createElement("span", { className: "muted", ariaHidden: true }, "›"),
    );
  }
  breadcrumb.append(createElement("span", { ariaCurrent: "location" }, formatTitle(node)));
  breadcrumb.scrollTop = breadcrumb.scrollHeight;
}

/** Render the selected node, and return the list that should get the keyboard focus. */
function renderSelection() {
  const node = getSelectedNode();
  document.title = node === root ? pageTitle : `${formatTitle(node)} · ${pageTitle}`;
  renderBreadcrumb(node);
  const chartList = renderChart(node);
  const memberList = renderPanel(node);
  // On a narrow screen the panel is below the chart, and only it changes for these nodes.
  if (node === root || hasSubcommunities(node)) scrollTo(0, 0);
  else document.getElementById("panel").scrollIntoView();
  return isVertex(node) ? memberList : chartList;
}

function handleGlobalKey(event) {
  if (event.target === searchInput || event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key === "Escape") selectParent();
  if (event.key === "/") {
    event.preventDefault();
    searchInput.focus();
  }
}

/** Cancel the second click of a double click, which would hit a row of the new view. */
function cancelRepeatedClick(event) {
  if (event.detail > 1 && event.target.closest(".row, a")) {
    event.preventDefault();
    event.stopPropagation();
  }
}

history.scrollRestoration = "manual";
renderSummary();
renderSelection();
initializeSearch();
addEventListener("hashchange", () => renderSelection().element.focus({ preventScroll: true }));
addEventListener("keydown", handleGlobalKey);
addEventListener("click", cancelRepeatedClick, { capture: true });
