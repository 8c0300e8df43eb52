// A community's members as a table, in a CSV file or on the clipboard.
import { data } from "./data.js";
import { createElement } from "./elements.js";
import { formatCommunityId, formatCount, getAttributeValue } from "./format.js";
import { depths, getMembers, getPath, root } from "./tree.js";

/** Quote `value` where needed, and keep a spreadsheet from evaluating it as a formula. */
function formatCell(value) {
  let text = String(value);
  if (/^\s*[=+\-@]|^['\t\r]/.test(text) && !Number.isFinite(Number(text))) text = `'${text}`;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** Return the members of `node` as delimited text. A level below a vertex's leaf stays empty. */
function formatMemberTable(node, delimiter) {
  const members = Array.from(getMembers(node));
  const levelCount = members.reduce((count, vertex) => Math.max(count, depths[vertex] - 1), 0);
  const levels = Array.from({ length: levelCount }, (_, index) => index + 1);
  const header = [
    "vertex",
    ...(data.names ? ["name"] : []),
    ...levels.map((level) => `level_${level}`),
    "volume",
    ...data.attributes.map(({ name }) => name),
  ];
  const rows = members.map((vertex) => {
    const communities = getPath(data.parent[vertex]);
    return [
      data.ids[vertex],
      ...(data.names ? [data.names[vertex]] : []),
      ...levels.map((level) => data.labels[communities[level]] ?? ""),
      Number(data.volume[vertex].toPrecision(6)),
      ...data.attributes.map((attribute) => getAttributeValue(attribute, vertex)),
    ];
  });
  return [header, ...rows].map((row) => `${row.map(formatCell).join(delimiter)}\r\n`).join("");
}

export function downloadMembers(node) {
  // Excel reads a file as UTF-8 only if it begins with a byte order mark.
  const blob = new Blob(["\ufeff", formatMemberTable(node, ",")], { type: "text/csv" });
  const download = node === root ? "all-vertices.csv" : `community-${formatCommunityId(node)}.csv`;
  const link = createElement("a", { href: URL.createObjectURL(blob), download });
  link.click();
  URL.revokeObjectURL(link.href);
}

/** Copy the members of `node` as tab-separated text, and return a status message. */
export async function copyMembers(node) {
  try {
    await navigator.clipboard.writeText(formatMemberTable(node, "\t"));
    return `Copied ${formatCount(getMembers(node).length, "row", "rows")}.`;
  } catch {
    return "The browser denied access to the clipboard. Use Download CSV.";
  }
}
