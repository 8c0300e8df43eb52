// The search box: a combobox that lists every matching vertex.
import { data } from "./data.js";
import { createLabel, createNote, createVertexNote } from "./elements.js";
import { formatCount, formatSize } from "./format.js";
import { selectNode } from "./navigation.js";
import { findCommunity, isVertex } from "./tree.js";
import { VirtualList } from "./virtual-list.js";

const MATCH_ROW_HEIGHT = 44;
const LIST_KEYS = ["ArrowDown", "ArrowUp", "PageDown", "PageUp", "Enter"];

export const searchInput = document.getElementById("search");
const searchPopup = document.getElementById("search-popup");
const matchCount = document.getElementById("match-count");
let matchList = null;
let searchColumns = null; // the normalized ids and names, built at the first query

/** Remove case and accents, so that "sao" matches "São". */
function normalizeText(text) {
  return text
    .toLowerCase()
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "");
}

/** Return the exact matches, then the prefix matches, then the others, each in ranking order. */
function findMatches(query) {
  searchColumns ??= [data.ids, data.names].filter(Boolean).map((texts) => texts.map(normalizeText));
  const groups = [[], [], []];
  for (const vertex of data.ranking) {
    let group = groups.length;
    for (const column of searchColumns) {
      const index = column[vertex].indexOf(query);
      if (index >= 0) group = Math.min(group, index ? 2 : Number(column[vertex] !== query));
    }
    groups[group]?.push(vertex);
  }
  const communityId = /^l([1-9]\d*)-(\d+)$/.exec(query);
  const community = communityId ? findCommunity(...communityId.slice(1).map(Number)) : -1;
  return (community < 0 ? [] : [community]).concat(...groups);
}

function closeMatches() {
  matchList?.element.remove();
  matchList = null;
  searchPopup.hidden = true;
  searchInput.ariaExpanded = false;
  searchInput.removeAttribute("aria-activedescendant");
}

function openMatches() {
  closeMatches();
  const query = normalizeText(searchInput.value.trim());
  if (!query) return;
  const nodes = findMatches(query);
  matchList = new VirtualList({
    id: "matches",
    label: "Matches",
    nodes,
    rowHeight: MATCH_ROW_HEIGHT,
    createCells: (node) => [
      createLabel(node),
      isVertex(node) ? createVertexNote(node) : createNote(formatSize(node)),
    ],
    onSelect: (node) => {
      closeMatches();
      selectNode(node);
    },
  });
  matchList.element.tabIndex = -1;
  matchCount.textContent = formatCount(nodes.length, "match", "matches");
  searchPopup.append(matchList.element);
  searchPopup.hidden = false;
  searchInput.ariaExpanded = true;
  matchList.activateRow(0);
  updateActiveDescendant();
}

function updateActiveDescendant() {
  if (!matchList) return;
  searchInput.setAttribute("aria-activedescendant", `matches-${matchList.activeIndex}`);
}

function handleSearchKey(event) {
  if (event.isComposing) return;
  if (event.key === "Escape" && matchList) {
    event.preventDefault();
    closeMatches();
  } else if (LIST_KEYS.includes(event.key)) {
    if (matchList) matchList.handleKey(event);
    else openMatches();
    updateActiveDescendant();
  }
}

export function initializeSearch() {
  searchInput.addEventListener("input", openMatches);
  searchInput.addEventListener("focus", () => searchInput.select());
  searchInput.addEventListener("blur", closeMatches);
  searchInput.addEventListener("keydown", handleSearchKey);
  // The input keeps the focus during a click on a match, so the popup stays open until it ends.
  searchPopup.addEventListener("mousedown", (event) => event.preventDefault());
}
