// The searchable table of the last dump's types.

import { hasHistory, lastDump, types } from "./data.js";
import { byId, element, meter } from "./dom.js";
import { bytesText, countText } from "./format.js";
import { shortName, typeWithNamespace } from "./names.js";
import { SortedTable, changeCell } from "./table.js";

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
    return { title: "Type", className: "name", cell: typeWithNamespace, key: (type) => shortName(type.name) };
}

/** @returns {Column<Type>[]} */
function typeColumns() {
    const growth = (/** @type {Type} */ type) => type.bytes - type.sizes[0];
    /** @type {Column<Type>} */
    const change = {
        title: "Change",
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
            className: "count",
            cell: (type) => countText(type.count),
            key: (type) => type.count,
        },
        ...(hasHistory ? [change] : []),
        {
            title: "Size",
            className: "",
            cell: (type) => shareOfHeapCell(type.bytes),
            key: (type) => type.bytes,
        },
        {
            title: "Retained",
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

export function showTypes() {
    const search = /** @type {HTMLInputElement} */ (byId("search"));
    const options = { sortBy: "Retained", firstRows: 25, empty: "No type matches" };
    const table = new SortedTable(byId("type-table"), typeColumns(), options);
    const living = types.filter((type) => type.count > 0);
    search.addEventListener("input", () => {
        const query = search.value.trim().toLowerCase();
        const words = query.split(/\s+/);
        const found = living.filter((type) =>
            words.every((word) => spellings(type).some((text) => text.includes(word))),
        );
        table.show(
            found,
            found.filter((type) => query && spellings(type).includes(query)),
        );
    });
    document.addEventListener("keydown", (event) => {
        const isElsewhere = event.target === search || document.querySelector("dialog[open]");
        if (event.key !== "/" || isElsewhere || event.ctrlKey || event.metaKey) return;
        event.preventDefault();
        search.focus();
        byId("types").scrollIntoView();
    });
    table.show(living);
}
