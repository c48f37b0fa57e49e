// A table that sorts by any column, and shows its rows a page at a time.

import { button, element, fill } from "./dom.js";
import { changeText, countText } from "./format.js";

/** @import { Child } from "./dom.js" */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {string} className "name" takes the room that is left, and "optional" goes in a narrow window.
 * @property {(row: Row) => Child} cell
 * @property {(row: Row) => number | string} [key] Numbers sort downward at first, and text upward.
 */

const ROWS_PER_CLICK = 200;
const COLLATOR = new Intl.Collator("en", { numeric: true });

/** @template Row */
export class SortedTable {
    /**
     * @param {HTMLElement} parent
     * @param {Column<Row>[]} columns
     * @param {{sortBy?: string, firstRows: number, empty: string}} options
     */
    constructor(parent, columns, options) {
        this.columns = columns;
        this.options = options;
        this.sorted = columns.find((column) => column.title === options.sortBy);
        this.reversed = false;
        this.limit = options.firstRows;
        /** @type {Row[]} */
        this.rows = [];
        /** @type {Set<Row>} */
        this.leading = new Set();
        this.headers = columns.map((column) => this.header(column));
        this.body = element("tbody", "");
        this.status = element("span", "faint");
        this.status.role = "status";
        this.more = button("plain", () => this.showMore(), "Show more");
        const head = element("thead", "", element("tr", "", ...this.headers));
        fill(
            parent,
            element("table", "", head, this.body),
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
        this.limit = this.options.firstRows;
        this.draw();
    }

    /** @param {Column<Row>} column */
    header(column) {
        const sort = () => {
            this.reversed = this.sorted === column && !this.reversed;
            this.sorted = column;
            this.leading.clear();
            this.draw();
        };
        return element("th", column.className, column.key ? button("", sort, column.title) : column.title);
    }

    showMore() {
        const firstNew = this.limit;
        this.limit += ROWS_PER_CLICK;
        this.draw();
        this.body.rows[firstNew]?.querySelector("a")?.focus({ preventScroll: true });
    }

    /** @returns {[rows: Row[], order: "ascending" | "descending"]} */
    ordered() {
        const key = this.sorted?.key;
        if (!key) return [this.rows, "descending"];
        const keyed = this.rows.map((row) => ({ row, key: key(row) }));
        const isText = typeof keyed[0]?.key === "string";
        keyed.sort((a, b) =>
            isText ? COLLATOR.compare(String(a.key), String(b.key)) : Number(b.key) - Number(a.key),
        );
        if (this.reversed) keyed.reverse();
        keyed.sort((a, b) => Number(this.leading.has(b.row)) - Number(this.leading.has(a.row)));
        return [keyed.map(({ row }) => row), isText === this.reversed ? "descending" : "ascending"];
    }

    draw() {
        const [rows, order] = this.ordered();
        const shown = rows.slice(0, this.limit);
        const cells = (/** @type {Row} */ row) =>
            this.columns.map((column) => element("td", column.className, column.cell(row)));
        fill(this.body, ...shown.map((row) => element("tr", "", ...cells(row))));
        this.headers.forEach(
            (header, i) => (header.ariaSort = this.columns[i] === this.sorted ? order : null),
        );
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
