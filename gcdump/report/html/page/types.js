// The searchable table of types, with their figures in the last dump.

import { hasHistory, lastDump, types } from "./data.js";
import { byId, element, meter, tag } from "./dom.js";
import { bytesText, countText } from "./format.js";
import { shortName, typeWithNamespace } from "./names.js";
import { SPAN_KEYS, changeOver, lastTitle, spanTitle } from "./span.js";
import { SortedTable, changeCell } from "./table.js";
import { follow, go, view } from "./view.js";

/**
 * @import { Type } from "./data.js"
 * @import { Column } from "./table.js"
 */

/** @param {number} bytes */
function shareOfHeapCell(bytes) {
    return element("span", "metered", bytesText(bytes), meter(bytes / lastDump.bytes));
}

/** @returns {Column<Type>} */
export function typeColumn() {
    const cell = (/** @type {Type} */ type) =>
        element("span", "", typeWithNamespace(type), ...(type.count === 0 ? tag("gone") : []));
    return { title: "Type", className: "name", cell, key: (type) => shortName(type.name) };
}

/** @returns {Column<Type>[]} */
function typeColumns() {
    const growth = (/** @type {Type} */ type) => changeOver(type.sizes);
    /** @type {Column<Type>} */
    const change = {
        title: "Change",
        heading: spanTitle,
        className: "optional",
        cell: (type) => changeCell(growth(type)),
        key: growth,
    };
    return [
        typeColumn(),
        {
            title: "Module",
            className: "module optional",
            cell: (type) => type.module,
            key: (type) => type.module,
        },
        {
            title: "Objects",
            heading: lastTitle,
            className: "count optional",
            cell: (type) => countText(type.count),
            key: (type) => type.count,
        },
        ...(hasHistory ? [change] : []),
        {
            title: "Size",
            heading: lastTitle,
            className: "spare",
            cell: (type) => shareOfHeapCell(type.bytes),
            key: (type) => type.bytes,
        },
        {
            title: "Retained",
            heading: lastTitle,
            className: "",
            cell: (type) => shareOfHeapCell(type.retained),
            key: (type) => type.retained,
        },
    ];
}

/** @type {string[][]} By row. */
const knownSpellings = [];

/**
 * What a search looks through.
 * @param {Type} type
 */
function spellings({ name, module, row }) {
    return (knownSpellings[row] ??= [name, shortName(name), module].map((text) => text.toLowerCase()));
}

/**
 * A search also finds the types that only earlier dumps have.
 * @param {SortedTable<Type>} table
 */
function showFoundTypes(table) {
    const query = (view.search ?? "").trim().toLowerCase();
    const words = query.split(/\s+/);
    const matches = (/** @type {Type} */ type) =>
        words.every((word) => spellings(type).some((text) => text.includes(word)));
    const found = types.filter(query ? matches : (type) => type.count > 0);
    table.show(
        found,
        found.filter((type) => query && !view.exact && spellings(type).includes(query)),
    );
}

export function showTypes() {
    const search = /** @type {HTMLInputElement} */ (byId("search"));
    const table = new SortedTable(byId("type-table"), typeColumns(), {
        sortKey: "sort",
        sortBy: "Retained",
        firstRows: 25,
        empty: "No type matches",
    });
    // A run of keystrokes is one step of the history.
    let typedAddress = "?";
    search.addEventListener("input", () => {
        const how = location.hash === typedAddress && search.value ? "replace" : "push";
        go({ section: "types", search: search.value, exact: "" }, how);
        typedAddress = search.value ? location.hash : "?";
        table.showFirstRows();
    });
    follow(["search", "exact", "sort", ...SPAN_KEYS], (isReturn) => {
        if (isReturn) [search.value, typedAddress] = [view.search ?? "", "?"];
        showFoundTypes(table);
    });
    document.addEventListener("keydown", (event) => {
        const isElsewhere = event.target === search || document.querySelector("dialog[open]");
        if (event.key !== "/" || isElsewhere || event.ctrlKey || event.metaKey) return;
        event.preventDefault();
        go({ section: "types" }, "leave");
        typedAddress = location.hash;
        search.focus({ preventScroll: true });
        byId("types").scrollIntoView();
    });
}
