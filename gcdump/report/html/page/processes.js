// With several processes: where they differ, their versions side by side, and a row for each.

import { report } from "./data.js";
import { byId, element, fill, tag } from "./dom.js";
import { bytesText, countText, durationText, sentence } from "./format.js";
import { breakable } from "./names.js";
import { SortedTable, changeCell } from "./table.js";
import { follow } from "./view.js";

/**
 * @import { Difference, Process } from "./data.js"
 * @import { Column } from "./table.js"
 */

const EVIDENCE = { age: "follows age", outlier: "stands apart", version: "by version", none: "no evidence" };

/** @param {Difference} difference */
function differenceItem({ title, heldBy, evidence, spread }) {
    return element(
        "li",
        "",
        element("strong", "", ...breakable(title)),
        ...breakable(heldBy && `, held by ${heldBy}`),
        ...tag(EVIDENCE[evidence], evidence === "none" ? "" : "high"),
        element("div", "faint", sentence(spread)),
    );
}

function showVersions() {
    const [titles, ...rows] = report.versions;
    /** @type {Column<string[]>[]} */
    const columns = titles.map((title, i) => ({
        title,
        className: "even",
        cell: (row) => element("span", "", ...breakable(row[i])),
    }));
    byId("versions").hidden = false;
    new SortedTable(byId("version-table"), columns, { firstRows: rows.length, empty: "" }).show(rows);
}

/** @returns {Column<Process>[]} */
function fleetColumns() {
    const name = (/** @type {Process} */ process) =>
        element(
            "span",
            "",
            process.name,
            ...(process === report.processes[0] ? tag("shown here") : []),
            ...(process.isIncomplete ? tag("incomplete", "high") : []),
        );
    /** @type {(title: string, className: string, key: "dumps" | "age" | "bytes" | "rss", spell: (figure: number) => string) => Column<Process>} */
    const figure = (title, className, key, spell) => ({
        title,
        className,
        cell: (process) => (process[key] ? spell(process[key]) : "–"),
        key: (process) => process[key],
    });
    /** @type {Column<Process>[]} */
    const ofSeries = [
        {
            title: "Heap growth",
            className: "",
            cell: ({ dumps, growth }) => (dumps > 1 ? changeCell(growth) : "–"),
            key: ({ growth }) => growth,
        },
        {
            title: "Suspects",
            className: "optional",
            cell: ({ dumps, suspects }) => (dumps > 1 ? countText(suspects) : "–"),
            key: ({ suspects }) => suspects,
        },
    ];
    return [
        { title: "Process", className: "name", cell: name, key: (process) => process.name },
        {
            title: "Version",
            className: "module optional",
            cell: ({ version }) => version,
            key: ({ version }) => version,
        },
        figure("Dumps", "optional", "dumps", countText),
        figure("Age", "optional", "age", durationText),
        figure("Live heap", "spare", "bytes", bytesText),
        figure("RSS", "optional", "rss", bytesText),
        ...(report.judgedCount > 0 ? ofSeries : []),
    ];
}

export function showProcesses() {
    byId("processes").hidden = false;
    const why = report.judgedCount > 0 ? "which grew most" : "the largest";
    fill(
        byId("processes-summary"),
        `No trend is drawn across two processes. The sections below are of ${report.processes[0].name}, ${why}.`,
    );
    byId("differences").hidden = report.differences.length === 0;
    fill(byId("difference-list"), ...report.differences.map(differenceItem));
    if (report.versions.length > 0) showVersions();
    const table = new SortedTable(byId("process-list"), fleetColumns(), {
        sortKey: "processSort",
        firstRows: 10,
        empty: "",
    });
    follow(["processSort"], () => table.show(report.processes));
}
