// A scrollable listbox of nodes that creates elements only for the visible rows.
import { createElement } from "./elements.js";
import { selectNode, selectParent } from "./navigation.js";

// Browsers limit an element's height. A longer list scrolls by more than a pixel per pixel.
const MAX_CONTENT_HEIGHT = 15_000_000;

export class VirtualList {
  activeIndex = 0;
  #options;
  #rows = new Map();
  #content = createElement("div", {});

  /**
   * @param options.id The element's id, and the prefix of its rows' ids.
   * @param options.label The accessible name.
   * @param options.nodes The node of each row.
   * @param options.rowHeight The height of a row, in pixels.
   * @param options.createCells Returns the elements in the row of a node.
   * @param options.selectedNode The node to highlight, if any.
   * @param options.onSelect Receives the node that the user selects. The default navigates to it.
   */
  constructor(options) {
    this.#options = { onSelect: selectNode, ...options };
    const { id, label, nodes, rowHeight } = options;
    const properties = { id, className: "list", role: "listbox", ariaLabel: label, tabIndex: 0 };
    this.element = createElement("div", properties, this.#content);
    this.#content.style.height = `${Math.min(nodes.length * rowHeight, MAX_CONTENT_HEIGHT)}px`;
    this.element.addEventListener("scroll", () => this.#renderRows());
    this.element.addEventListener("keydown", (event) => this.handleKey(event));
    new ResizeObserver(() => this.#renderRows()).observe(this.element);
  }

  /** Make the row at `index` active, and scroll it into view. The list must be in the document. */
  activateRow(index, isCentered = false) {
    const { nodes, rowHeight } = this.#options;
    this.activeIndex = Math.max(0, Math.min(index, nodes.length - 1));
    const rowTop = this.activeIndex * rowHeight;
    const minOffset = rowTop + rowHeight - this.element.clientHeight;
    const scale = this.#getScrollScale();
    const offset = this.element.scrollTop * scale;
    if (offset < minOffset || offset > rowTop) {
      const nearestOffset = offset > rowTop ? rowTop : minOffset;
      this.element.scrollTop = (isCentered ? (minOffset + rowTop) / 2 : nearestOffset) / scale;
    }
    this.#renderRows();
  }

  handleKey(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const { nodes, rowHeight } = this.#options;
    const pageSize = Math.floor(this.element.clientHeight / rowHeight);
    const step = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: pageSize,
      PageUp: -pageSize,
      End: nodes.length,
      Home: -nodes.length,
    }[event.key];
    if (step !== undefined) this.activateRow(this.activeIndex + step);
    else if (["Enter", " ", "ArrowRight"].includes(event.key)) this.#selectRow(this.activeIndex);
    else if (event.key === "ArrowLeft") selectParent();
    else return;
    event.preventDefault();
  }

  #selectRow(index) {
    const { nodes, onSelect } = this.#options;
    this.activeIndex = index;
    if (index < nodes.length) onSelect(nodes[index]);
  }

  /** Return the pixels of rows that pass for each pixel of `scrollTop`. */
  #getScrollScale() {
    const height = this.#options.nodes.length * this.#options.rowHeight;
    const { clientHeight } = this.element;
    return Math.max(1, (height - clientHeight) / (MAX_CONTENT_HEIGHT - clientHeight));
  }

  #createRow(index) {
    const { id, nodes, rowHeight, createCells, selectedNode } = this.#options;
    const properties = {
      id: `${id}-${index}`,
      className: "row",
      role: "option",
      ariaSelected: nodes[index] === selectedNode,
      ariaPosInSet: index + 1,
      ariaSetSize: nodes.length,
    };
    const row = createElement("div", properties, ...createCells(nodes[index]));
    row.style.height = `${rowHeight}px`;
    row.addEventListener("click", () => this.#selectRow(index));
    return row;
  }

  #renderRows() {
    const { id, nodes, rowHeight } = this.#options;
    const { scrollTop, clientHeight } = this.element;
    const offset = scrollTop * this.#getScrollScale();
    const start = Math.max(Math.floor(offset / rowHeight) - 1, 0);
    const stop = Math.min(Math.ceil((offset + clientHeight) / rowHeight) + 1, nodes.length);
    for (const [index, row] of this.#rows) {
      if (index < start || index >= stop) {
        row.remove();
        this.#rows.delete(index);
      }
    }
    // Existing rows stay attached, because detaching one would cancel a touch that scrolls it.
    for (let index = stop - 1; index >= start; index--) {
      if (!this.#rows.has(index)) {
        const row = this.#createRow(index);
        this.#rows.set(index, this.#content.insertBefore(row, this.#rows.get(index + 1) ?? null));
      }
      const row = this.#rows.get(index);
      row.style.top = `${scrollTop + index * rowHeight - offset}px`;
      row.classList.toggle("active", index === this.activeIndex);
    }
    this.element.setAttribute("aria-activedescendant", `${id}-${this.activeIndex}`);
  }
}
