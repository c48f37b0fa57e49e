// Where the process's memory is and how each part grew, what else it has more of, and the GC's generations.

import { sparkline, stackedChart } from "./charts.js";
import { hasHistory, report } from "./data.js";
import { byId, element, fill, meter, redrawToWidth } from "./dom.js";
import { bytesText, countText, sentence } from "./format.js";
import { SPAN_KEYS, spanTitle, withinSpan } from "./span.js";
import { SortedTable, changeCell } from "./table.js";
import { follow } from "./view.js";

/**
 * @import { Generation, ProcessRow } from "./data.js"
 * @import { Column } from "./table.js"
 */

/** From the bottom of the chart up. */
function memoryParts() {
    return report.process.filter((row) => row.isPart);
}

/** @param {ProcessRow} row Its values in the chosen dumps, without those that are not known. */
function knownValues(row) {
    return withinSpan(row.values).filter((value) => value !== null);
}

function drawMemoryChart() {
    const layers = memoryParts().map((row) => ({
        label: row.title,
        className: `part-${row.name}`,
        values: withinSpan(row.values).map((value) => value ?? 0),
    }));
    const files = withinSpan(report.dumps).map((dump) => report.names[dump.file]);
    fill(byId("memory-chart"), stackedChart(layers, files, byId("memory-chart").clientWidth));
}

/** @returns {Column<ProcessRow>[]} */
function processColumns() {
    const spell = (/** @type {ProcessRow} */ row) => (row.isBytes ? bytesText : countText);
    const name = (/** @type {ProcessRow} */ row) =>
        element(
            "span",
            row.isPart ? `swatch part-${row.name}` : "",
            row.title,
            row.growing && element("span", "tag high", "keeps growing"),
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

/** A column is left out if the dump has none of its figures. */
function generationColumns() {
    const { generations } = report;
    const largest = Math.max(...generations.map((generation) => generation.bytes));
    /** @type {[string, "live" | "dead" | "free" | "committed", string][]} */
    const figures = [
        ["Live", "live", ""],
        ["Garbage", "dead", "optional"],
        ["Free", "free", ""],
        ["Committed", "committed", "optional"],
    ];
    /** @type {Column<Generation>[]} */
    const columns = [
        { title: "Generation", className: "name", cell: ({ name }) => name },
        {
            title: "Extent",
            className: "",
            cell: ({ bytes }) => element("span", "metered", bytesText(bytes), meter(bytes / largest)),
        },
    ];
    for (const [title, key, className] of figures)
        if (generations.some((generation) => generation[key] > 0))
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
    fill(byId("memory-summary"), sentence(report.growthPlace));
    const options = { firstRows: report.process.length, empty: "" };
    const table = new SortedTable(byId("process-table"), processColumns(), options);
    follow(SPAN_KEYS, () => {
        table.show(report.process);
        drawMemoryChart();
    });
    redrawToWidth(byId("memory-chart"), drawMemoryChart);
    if (report.generations.length > 0) showGenerations();
}
