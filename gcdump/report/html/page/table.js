// A table that sorts by any column, and shows its rows a page at a time.

import { button, element, fill } from "./dom.js";
import { changeText, countText } from "./format.js";
import { go, recall, remember, view } from "./view.js";

/**
 * @import { Child } from "./dom.js"
 * @import { View, ViewKey } from "./view.js"
 */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {string} className "name" takes the room that is left. A narrow window drops an "optional"
 *     column unless the table is sorted by it, and the "spare" one then makes way.
 * @property {(row: Row) => Child} cell
 * @property {(row: Row) => number | string} [key] Numbers sort downward at first, and text upward.
 * @property {(title: string) => string} [heading] For a title that depends on the view.
 */

/**
 * @typedef {object} TableOptions
 * @property {number} firstRows
 * @property {string} empty
 * @property {ViewKey} [sortKey] Where the address keeps the order: a column's title, after "-" if reversed.
 * @property {string} [sortBy] The title of the column to sort by at first.
 */

const ROWS_PER_CLICK = 200;
const COLLATOR = new Intl.Collator("en", { numeric: true });

/** @template Row */
export class SortedTable {
    /**
     * @param {HTMLElement} parent
     * @param {Column<Row>[]} columns
     * @param {TableOptions} options
     */
    constructor(parent, columns, options) {
        this.parent = parent;
        this.columns = columns;
        this.options = options;
        /** @type {Row[]} */
        this.rows = [];
        /** @type {Set<Row>} */
        this.leading = new Set();
        this.headers = columns.map((column) =>
            element("th", column.className, column.key ? button("", () => this.sortBy(column)) : ""),
        );
        this.body = element("tbody", "");
        this.status = element("span", "faint");
        this.status.role = "status";
        this.more = button("plain", () => this.showMore(), "Show more");
        this.menu = this.sortMenu();
        fill(
            parent,
            options.sortKey !== undefined && element("label", "sort-menu faint", "Sort by ", this.menu),
            element("table", "", element("thead", "", element("tr", "", ...this.headers)), this.body),
            element("div", "table-foot spread", this.status, this.more),
        );
    }

    /**
     * @param {Row[]} rows
     * @param {Row[]} leading Those of them that come first, until the reader sorts.
     */
    show(rows, leading = []) {
        this.leading = new Set(leading);
        this.rows = rows;
        this.draw();
    }

    /** For a narrow window, which hides some of the headers. */
    sortMenu() {
        const titles = this.columns.filter((column) => column.key).map((column) => column.title);
        const menu = element("select", "", ...titles.map((title) => new Option(title)));
        if (!this.options.sortBy) menu.prepend(new Option("Largest change", ""));
        menu.autocomplete = "off";
        menu.addEventListener("change", () =>
            this.sortBy(this.columns.find((column) => column.title === menu.value)),
        );
        return menu;
    }

    order() {
        const { sortKey, sortBy } = this.options;
        const find = (/** @type {string | undefined} */ title) =>
            this.columns.find((column) => column.key && column.title.toLowerCase() === title?.toLowerCase());
        const chosen = (sortKey && view[sortKey]) || "";
        return { sorted: find(chosen.replace(/^-/, "")) ?? find(sortBy), reversed: chosen.startsWith("-") };
    }

    /** @param {Column<Row> | undefined} column */
    sortBy(column) {
        const { sorted, reversed } = this.order();
        const sign = column && sorted === column && !reversed ? "-" : "";
        /** @type {View} */
        const changes = { section: this.parent.closest("section")?.id };
        if (this.options.sortKey) changes[this.options.sortKey] = sign + (column?.title.toLowerCase() ?? "");
        if (this.leading.size > 0) changes.exact = "sorted";
        go(changes);
    }

    limit() {
        return recall(this.parent.id) || this.options.firstRows;
    }

    showFirstRows() {
        if (this.limit() === this.options.firstRows) return;
        remember(this.parent.id, 0);
        this.draw();
    }

    showMore() {
        const firstNew = this.limit();
        remember(this.parent.id, firstNew + ROWS_PER_CLICK);
        this.draw();
        this.body.rows[firstNew]?.querySelector("a")?.focus({ preventScroll: true });
    }

    /** @returns {[rows: Row[], direction: "ascending" | "descending"]} */
    ordered() {
        const { sorted, reversed } = this.order();
        const key = sorted?.key;
        if (!key) return [this.rows, "descending"];
        const keyed = this.rows.map((row) => ({ row, key: key(row) }));
        const isText = typeof keyed[0]?.key === "string";
        keyed.sort((a, b) =>
            isText ? COLLATOR.compare(String(a.key), String(b.key)) : Number(b.key) - Number(a.key),
        );
        if (reversed) keyed.reverse();
        keyed.sort((a, b) => Number(this.leading.has(b.row)) - Number(this.leading.has(a.row)));
        return [keyed.map(({ row }) => row), isText === reversed ? "descending" : "ascending"];
    }

    draw() {
        const { sorted } = this.order();
        const [rows, direction] = this.ordered();
        const shown = rows.slice(0, this.limit());
        const cells = (/** @type {Row} */ row) =>
            this.columns.map((column) =>
                element("td", column.className + (column === sorted ? " sorted" : ""), column.cell(row)),
            );
        fill(this.body, ...shown.map((row) => element("tr", "", ...cells(row))));
        this.columns.forEach((column, i) => {
            const header = this.headers[i];
            fill(header.firstElementChild ?? header, column.heading?.(column.title) ?? column.title);
            header.ariaSort = column === sorted ? direction : null;
            header.classList.toggle("sorted", column === sorted);
        });
        this.menu.value = sorted?.title ?? "";
        this.more.hidden = shown.length === rows.length;
        fill(
            this.status,
            rows.length ? `${countText(shown.length)} of ${countText(rows.length)}` : this.options.empty,
        );
    }
}

/**
 * @param {number} change
 * @param {(size: number) => string} [text]
 */
export function changeCell(change, text) {
    return element("span", change > 0 ? "grew" : change < 0 ? "shrank" : "faint", changeText(change, text));
}
