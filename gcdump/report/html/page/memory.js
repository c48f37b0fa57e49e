// Where the memory is, from the container down, and how each part grew; what else the process has more of; and
// the GC's generations.

import { sparkline, stackedChart } from "./charts.js";
import { hasHistory, lastDump, report } from "./data.js";
import { byId, element, fill, meter, redrawToWidth, tag } from "./dom.js";
import { bytesText, countText } from "./format.js";
import { breakable } from "./names.js";
import { SPAN_KEYS, chosenSpan, isWholeSpan, spanTitle, withinSpan } from "./span.js";
import { SortedTable, changeCell } from "./table.js";
import { follow, view, viewLink } from "./view.js";

/**
 * @import { Series } from "./charts.js"
 * @import { Generation, ProcessRow } from "./data.js"
 * @import { Column } from "./table.js"
 */

const MEMBERS_SHOWN = 3;
const LEAST_LAYER_SHARE = 0.01; // Of the RSS. A thinner layer stays within the one around it.
/**
 * The chart's layers, from the bottom up. Each is a part less the layers within it. What the
 * container has besides the process is drawn only if it grows.
 * @type {[label: string, className: string, part: string][]}
 */
const LAYERS = [
    ["Live objects", "part-live", "live_heap"],
    ["Rest of the GC heap", "part-committed", "gc_heap"],
    ["Unreferenced native", "part-leaked", "native_unreferenced"],
    ["Native, of live objects", "part-owned", "native_owned"],
    ["Freed, kept by malloc", "part-free", "malloc_free"],
    ["Rest of malloc", "part-malloc", "malloc"],
    ["Rest of the RSS", "part-outside", "rss"],
    ["Rest of the core", "part-outside", "core"],
    ["Other processes", "part-neighbours", "other_processes"],
    ["Files on tmpfs", "part-tmpfs", "tmpfs"],
    ["Page cache", "part-cache", "page_cache"],
];

const rowsByName = new Map(report.process.map((row) => [row.name, row]));

/**
 * The parts that hold it, nearest first.
 * @param {ProcessRow} row
 */
function ancestors(row) {
    /** @type {ProcessRow[]} */
    const found = [];
    for (let up = rowsByName.get(row.parent); up && !found.includes(up); up = rowsByName.get(up.parent))
        found.push(up);
    return found;
}

/**
 * Without a limit, the "container" may be a whole machine or a login session.
 * @param {ProcessRow} row
 */
function isNotable({ isShown, name }) {
    return isShown || (lastDump.memoryLimit > 0 && ["container", "this_process"].includes(name));
}

/** @returns {Series[]} */
function memoryLayers() {
    /** @type {(Series & {row: ProcessRow})[]} */
    const layers = [];
    for (const [label, className, name] of LAYERS) {
        const row = rowsByName.get(name);
        if (!row || (row.parent === "container" && !(row.growing && row.isShown))) continue;
        const within = layers.filter((layer) => ancestors(layer.row).includes(row));
        const values = withinSpan(row.values).map((bytes, i) =>
            Math.max(
                0,
                within.reduce((rest, layer) => rest - layer.values[i], bytes ?? 0),
            ),
        );
        if (values.some((bytes) => bytes > LEAST_LAYER_SHARE * lastDump.rss))
            layers.push({ label, className, values, row });
    }
    return layers;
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

/** @param {ProcessRow} row */
function membersNote({ members }) {
    const texts = members
        .slice(0, MEMBERS_SHOWN)
        .map(([name, bytes, count]) => `${count ? `${countText(count)} ` : ""}${name} (${bytesText(bytes)})`);
    const lead = isWholeSpan() ? "" : "In the last dump: ";
    return members.length > 0 && element("div", "members faint", ...breakable(lead + texts.join("; ")));
}

/** @param {ProcessRow} row */
function partName(row) {
    const isCause = report.causes[0]?.part === row.name;
    const note = isCause ? "the cause" : row.growing && row.isShown && "keeps growing";
    const name = element(
        "div",
        row.isBytes && !row.parent ? "root-part" : "",
        row.title,
        ...(note && isWholeSpan() ? tag(note, isCause ? "look" : "high") : []),
        (row.growing || !hasHistory || Boolean(view.parts)) && membersNote(row),
    );
    name.style.paddingLeft = `${ancestors(row).length}em`;
    return name;
}

/** @param {ProcessRow} row */
function partSize(row) {
    const { to } = chosenSpan();
    const [value, whole] = [row.values[to], (ancestors(row).at(-1) ?? row).values[to]];
    if (value === null) return "–";
    return row.isBytes
        ? element("span", "metered", bytesText(value), meter(value / (whole ?? 0)))
        : countText(value);
}

/** @returns {Column<ProcessRow>[]} */
function processColumns() {
    const spell = (/** @type {ProcessRow} */ row) => (row.isBytes ? bytesText : countText);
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
        { title: "Part", className: "name wrapping", cell: partName },
        {
            title: "Size",
            heading: (title) => (hasHistory ? `Dump ${chosenSpan().to + 1}` : title),
            className: "",
            cell: partSize,
        },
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
    follow(["parts", ...SPAN_KEYS], () => {
        const rows = report.process.filter((row) => view.parts || isNotable(row));
        const hidden = report.process.filter((row) => !isNotable(row)).length;
        const toggle = viewLink(
            "link",
            { parts: view.parts ? "" : "all" },
            view.parts ? "Show what is large or growing" : `Show ${hidden} more rows`,
        );
        const hadFocus = byId("memory-controls").contains(document.activeElement);
        fill(byId("memory-controls"), hidden > 0 && toggle);
        if (hadFocus) toggle.focus();
        fill(
            byId("memory-summary"),
            !isWholeSpan() && `Over all ${report.dumps.length} dumps: `,
            `${report.where} ${report.unmeasured}`,
        );
        table.show(rows);
        drawMemoryChart();
    });
    redrawToWidth(byId("memory-chart"), drawMemoryChart);
    if (report.generations.length > 0) showGenerations();
}
