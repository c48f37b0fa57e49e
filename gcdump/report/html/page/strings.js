// The strings that the last dump has many copies of.

import { report } from "./data.js";
import { byId, element, fill } from "./dom.js";
import { bytesText, countText, plural } from "./format.js";
import { SortedTable } from "./table.js";
import { follow } from "./view.js";

/**
 * @import { Duplicate } from "./data.js"
 * @import { Column } from "./table.js"
 */

function stringsSummary() {
    const { count, compared, duplicated, wasted, isLowerBound } = report.strings;
    const total = `Copies of ${plural(duplicated, "value")} waste ${bytesText(wasted)}.`;
    if (compared >= count) return total;
    const meaning = isLowerBound ? "count the sample alone" : "are estimates";
    return `${total} This is a sample of ${countText(compared)} of ${plural(count, "string")}, so the figures ${meaning}.`;
}

export function showStrings() {
    if (report.strings.rows.length === 0) return;
    byId("strings").hidden = false;
    fill(byId("strings-summary"), stringsSummary());
    /** @type {Column<Duplicate>[]} */
    const columns = [
        {
            title: "Value",
            className: "name wrapping",
            cell: ({ text }) => element("code", "value", text || "(empty)"),
        },
        {
            title: "Most are in",
            className: "field-name optional",
            cell: ({ holder }) => Object.assign(element("span", "type", holder), { title: holder }),
            key: ({ holder }) => holder,
        },
        {
            title: "Copies",
            className: "spare",
            cell: ({ copies }) => countText(copies),
            key: ({ copies }) => copies,
        },
        {
            title: "Wasted",
            className: "",
            cell: ({ wasted }) => bytesText(wasted),
            key: ({ wasted }) => wasted,
        },
    ];
    const table = new SortedTable(byId("string-table"), columns, {
        sortKey: "stringSort",
        sortBy: "Wasted",
        firstRows: 5,
        empty: "",
    });
    follow(["stringSort"], () => table.show(report.strings.rows));
}
