// Where the process's memory is and how each part grew, what else it has more of, and the GC's generations.

import { sparkline, stackedChart } from "./charts.js";
import { hasHistory, report } from "./data.js";
import { byId, element, fill, redrawToWidth } from "./dom.js";
import { bytesText, countText } from "./format.js";
import { SPAN_KEYS, isWholeSpan, spanTitle, withinSpan } from "./span.js";
import { SortedTable, changeCell } from "./table.js";
import { follow } from "./view.js";

/**
 * @import { Series } from "./charts.js"
 * @import { Generation, ProcessRow } from "./data.js"
 * @import { Column } from "./table.js"
 */

/**
 * The chart's layers, from the bottom up. Each reaches from the one below to a total that includes it.
 * @returns {Series[]}
 */
function memoryLayers() {
    const figure = (/** @type {string} */ name) => report.process.find((row) => row.name === name)?.values;
    const [live, free, committed, rss] = ["live_heap", "gc_free", "gc_committed", "rss"].map(figure);
    const withFree = free && live?.map((bytes, i) => (bytes ?? 0) + (free[i] ?? 0));
    const knowsGc = committed?.every((bytes) => bytes !== null);
    /** @type {[label: string, className: string, totals: (number | null)[] | undefined][]} */
    const totals = [
        ["Live heap", "part-live", live],
        ["GC free space", "part-free", withFree],
        ["Rest of GC committed", "part-committed", committed],
        [knowsGc ? "Outside the GC" : "Rest of RSS", "part-outside", rss],
    ];
    const reached = report.dumps.map(() => 0);
    return totals.flatMap(([label, className, tops]) => {
        const values = tops?.map((top, i) => Math.max(0, (top ?? 0) - reached[i]));
        values?.forEach((value, i) => (reached[i] += value));
        return values ? [{ label, className, values: withinSpan(values) }] : [];
    });
}

/** @param {ProcessRow} row Its values in the chosen dumps, without those that are not known. */
function knownValues(row) {
    return withinSpan(row.values).filter((value) => value !== null);
}

function drawMemoryChart() {
    const layers = memoryLayers();
    fill(byId("memory-legend"), ...layers.map(({ label, className }) => element("li", className, label)));
    const files = withinSpan(report.dumps).map((dump) => report.names[dump.file]);
    fill(byId("memory-chart"), stackedChart(layers, files, byId("memory-chart").clientWidth));
}

/** @returns {Column<ProcessRow>[]} */
function processColumns() {
    const spell = (/** @type {ProcessRow} */ row) => (row.isBytes ? bytesText : countText);
    const name = (/** @type {ProcessRow} */ row) =>
        element(
            "span",
            "",
            row.title,
            row.growing && isWholeSpan() && element("span", "tag high", "keeps growing"),
        );
    const last = (/** @type {ProcessRow} */ row) => knownValues(row).slice(-1).map(spell(row))[0] ?? "–";
    /** @type {(cell: (values: number[], row: ProcessRow) => Element) => Column<ProcessRow>["cell"]} */
    const ofSeveral = (cell) => (row) => (knownValues(row).length > 1 ? cell(knownValues(row), row) : "–");
    /** @type {Column<ProcessRow>[]} */
    const history = [
        { title: "Trend", className: "trend optional", cell: ofSeveral(sparkline) },
        {
            title: "Change",
            heading: spanTitle,
            className: "",
            cell: ofSeveral((values, row) => changeCell(values[values.length - 1] - values[0], spell(row))),
        },
    ];
    return [
        { title: "Process", className: "name wrapping", cell: name },
        { title: hasHistory ? "At the end" : "Amount", className: "", cell: last },
        ...(hasHistory ? history : []),
    ];
}

/** @param {Generation} generation */
function generationBar({ live, dead, free }) {
    const largest = Math.max(...report.generations.map((generation) => generation.bytes));
    const parts = Object.entries({ live, committed: dead, free }).map(([name, bytes]) => {
        const part = element("span", `part-${name}`);
        part.style.width = `${(100 * bytes) / largest}%`;
        return part;
    });
    return element("span", "parts", ...parts);
}

/** A column is left out if the dump has none of its figures. */
function generationColumns() {
    /** @type {[title: string, key: Exclude<keyof Generation, "name">, className: string][]} */
    const figures = [
        ["Live", "live", "part-live"],
        ["Garbage", "dead", "part-committed optional"],
        ["Free", "free", "part-free"],
        ["In all", "bytes", ""],
        ["Committed", "committed", "optional"],
    ];
    /** @type {Column<Generation>[]} */
    const columns = [
        { title: "Generation", className: "", cell: ({ name }) => name },
        { title: "", className: "name", cell: generationBar },
    ];
    for (const [title, key, className] of figures)
        if (report.generations.some((generation) => generation[key] > 0))
            columns.push({ title, className, cell: (generation) => bytesText(generation[key]) });
    return columns;
}

function showGenerations() {
    byId("generations").hidden = false;
    const options = { firstRows: report.generations.length, empty: "" };
    new SortedTable(byId("generation-table"), generationColumns(), options).show(report.generations);
}

export function showMemory() {
    if (report.process.length < 2) return;
    byId("memory").hidden = false;
    const options = { firstRows: report.process.length, empty: "" };
    const table = new SortedTable(byId("process-table"), processColumns(), options);
    follow(SPAN_KEYS, () => {
        fill(
            byId("memory-summary"),
            !isWholeSpan() && `Over all ${report.dumps.length} dumps: `,
            report.where,
        );
        table.show(report.process);
        drawMemoryChart();
    });
    redrawToWidth(byId("memory-chart"), drawMemoryChart);
    if (report.generations.length > 0) showGenerations();
}
