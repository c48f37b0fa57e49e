// With several dumps: a chart of what grew, and the differences by type and by path.

import { verdictLabel } from "./bar.js";
import { changeChart, sparkline } from "./charts.js";
import { dumpName, pathChanges, report, types } from "./data.js";
import { byId, element, fill, redrawToWidth } from "./dom.js";
import { bytesText, changeText, countText, timeText } from "./format.js";
import { moduleTag, shortName, typeLink } from "./names.js";
import { pathLine } from "./paths.js";
import { SPAN_KEYS, changeOver, chosenSpan, offerSpans, spanText, withinSpan } from "./span.js";
import { SortedTable, changeCell } from "./table.js";
import { typeColumn } from "./types.js";
import { follow } from "./view.js";

/**
 * @import { Dump, History, PathChange, Type } from "./data.js"
 * @import { Column } from "./table.js"
 */

const CHARTED_LINES = 5;
const CHARTED_SUSPECTS = 3;

/**
 * The largest change, up or down, comes first.
 * @template {History} Row
 * @param {Row[]} rows
 */
function changedRows(rows) {
    return rows
        .map((row) => ({ row, size: Math.abs(changeOver(row.sizes)) }))
        .filter(({ row, size }) => size || changeOver(row.counts))
        .sort((a, b) => b.size - a.size)
        .map(({ row }) => row);
}

/** The main suspects, each with all that grows with it, and then the other types that changed most. */
function chartSubjects() {
    const suspects = report.suspects
        .flatMap(({ type: [name, row], sizes, isOfLead }, i) =>
            isOfLead && sizes.length > 1
                ? { name: report.names[name], row, sizes, note: `all of suspect ${i + 1}` }
                : [],
        )
        .slice(0, CHARTED_SUSPECTS);
    const others = changedRows(types).filter((type) => suspects.every(({ row }) => row !== type.row));
    return [
        ...suspects,
        ...others.slice(0, CHARTED_LINES - suspects.length).map((type) => ({ ...type, note: "" })),
    ];
}

function drawGrowthChart() {
    const heap = { name: "Whole heap", row: 0, sizes: report.dumps.map((dump) => dump.bytes), note: "" };
    const subjects = [heap, ...chartSubjects()];
    const lines = subjects.map(({ name, sizes }, i) => ({
        label: shortName(name),
        className: `line-${i}`,
        values: withinSpan(sizes).map((size) => size - sizes[chosenSpan().from]),
    }));
    const entries = subjects.map(({ name, row, sizes, note }, i) =>
        element(
            "li",
            lines[i].className,
            element("span", "", i === 0 ? name : typeLink(name, row), ...moduleTag(row)),
            note !== "" && element("span", "tag", note),
            element("span", "amount", changeText(changeOver(sizes))),
        ),
    );
    const files = withinSpan(report.dumps).map((dump) => report.names[dump.file]);
    fill(byId("growth-legend"), ...entries);
    fill(byId("growth-chart"), changeChart(lines, files, byId("growth-chart").clientWidth));
}

/** @returns {Column<History>[]} */
function changeColumns() {
    /** @type {(title: string, end: "from" | "to") => Column<History>} */
    const sizeIn = (title, end) => ({
        title,
        className: "optional",
        cell: (row) => bytesText(row.sizes[chosenSpan()[end]]),
        key: (row) => row.sizes[chosenSpan()[end]],
    });
    return [
        { title: "Trend", className: "trend optional", cell: (row) => sparkline(withinSpan(row.sizes)) },
        sizeIn("Before", "from"),
        sizeIn("After", "to"),
        {
            title: "Objects",
            className: "spare",
            cell: (row) => changeCell(changeOver(row.counts), countText),
            key: (row) => changeOver(row.counts),
        },
        {
            title: "Change",
            className: "",
            cell: (row) => changeCell(changeOver(row.sizes)),
            key: (row) => changeOver(row.sizes),
        },
    ];
}

function showTypeChanges() {
    /** @type {Column<Type>[]} */
    const columns = [typeColumn(), ...changeColumns()];
    const table = new SortedTable(byId("type-changes"), columns, {
        sortKey: "typeSort",
        firstRows: 8,
        empty: "No type changed",
    });
    follow(["typeSort", ...SPAN_KEYS], () => {
        fill(byId("type-changes-title"), `Change by type, ${spanText()}`);
        table.show(changedRows(types));
    });
}

function showPathChanges() {
    const [trend, , , objects, change] = changeColumns();
    /** @type {Column<PathChange>[]} */
    const columns = [
        { title: "Path", className: "name wrapping", cell: ({ path }) => pathLine(path) },
        trend,
        { ...objects, className: "optional" },
        change,
    ];
    const table = new SortedTable(byId("path-changes"), columns, {
        sortKey: "pathSort",
        firstRows: 5,
        empty: report.pathChangeCount > pathChanges.length ? "No listed path changed" : "No path changed",
    });
    follow(["pathSort", ...SPAN_KEYS], () => {
        fill(byId("path-changes-title"), `Change by path, ${spanText()}`);
        table.show(changedRows(pathChanges));
    });
}

function showDumpList() {
    const file = (/** @type {Dump} */ dump) => `${report.dumps.indexOf(dump) + 1}. ${dumpName(dump)}`;
    /** @type {Column<Dump>[]} */
    const columns = [
        { title: "File", className: "name", cell: file },
        { title: "Taken", className: "optional", cell: (dump) => timeText(dump.time) || "–" },
        { title: "Verdict", className: "", cell: (dump) => verdictLabel([dump]) },
        { title: "Objects", className: "optional", cell: (dump) => countText(dump.objects) },
        { title: "Live heap", className: "", cell: (dump) => bytesText(dump.bytes) },
        { title: "RSS", className: "optional", cell: (dump) => (dump.rss ? bytesText(dump.rss) : "–") },
    ];
    const table = new SortedTable(byId("dump-list"), columns, { firstRows: 10, empty: "" });
    follow([], () => table.show(report.dumps));
}

export function showGrowth() {
    byId("growth").hidden = false;
    offerSpans();
    follow(SPAN_KEYS, drawGrowthChart);
    redrawToWidth(byId("growth-chart"), drawGrowthChart);
    showTypeChanges();
    showPathChanges();
    showDumpList();
}
