// With several dumps: a chart of what grew, and the differences by type and by path.

import { changeChart, sparkline } from "./charts.js";
import { report, types } from "./data.js";
import { byId, drawToWidth, element, fill } from "./dom.js";
import { bytesText, changeText, countText, timeText } from "./format.js";
import { shortName, typeLink } from "./names.js";
import { pathLine } from "./paths.js";
import { SortedTable, changeCell } from "./table.js";
import { typeColumn } from "./types.js";

/**
 * @import { Dump, RawPathChange, Type } from "./data.js"
 * @import { Column } from "./table.js"
 * @typedef {{from: number, to: number}} Span Indexes of two dumps; `from` is the lower.
 */

const CHARTED_LINES = 5;
const CHARTED_SUSPECTS = 3;

/**
 * @param {number[]} byDump
 * @param {Span} span
 */
function changeOver(byDump, span) {
    return byDump[span.to] - byDump[span.from];
}

/** @param {Span} span */
function changedTypes(span) {
    const size = (/** @type {Type} */ type) => Math.abs(changeOver(type.sizes, span));
    return types
        .filter((type) => size(type) || changeOver(type.counts, span))
        .sort((a, b) => size(b) - size(a));
}

/**
 * The main suspects, each with all that piles up with it, and then the other types that changed most.
 * @param {Span} span
 */
function chartSubjects(span) {
    const piles = report.suspects
        .slice(0, CHARTED_SUSPECTS)
        .map(({ type: [name, row], sizes }) => ({ name: report.names[name], row, sizes, tag: "whole pile" }));
    const others = changedTypes(span).filter((type) => piles.every((pile) => pile.row !== type.row));
    return [...piles, ...others.slice(0, CHARTED_LINES - piles.length).map((type) => ({ ...type, tag: "" }))];
}

/** @param {Span} span */
function drawGrowthChart(span) {
    const heap = { name: "Whole heap", row: 0, sizes: report.dumps.map((dump) => dump.bytes), tag: "" };
    const subjects = [heap, ...chartSubjects(span)];
    const lines = subjects.map(({ name, sizes }, i) => ({
        label: shortName(name),
        className: `line-${i}`,
        values: sizes.slice(span.from, span.to + 1).map((size) => size - sizes[span.from]),
    }));
    const entries = subjects.map(({ name, row, sizes, tag }, i) => {
        const label = element(
            "span",
            "",
            i === 0 ? name : typeLink(name, row),
            tag !== "" && element("span", "tag", tag),
        );
        return element(
            "li",
            lines[i].className,
            label,
            element("span", "amount", changeText(changeOver(sizes, span))),
        );
    });
    const files = report.dumps.slice(span.from, span.to + 1).map((dump) => report.names[dump.file]);
    fill(byId("growth-legend"), ...entries);
    fill(byId("growth-chart"), changeChart(lines, files, byId("growth-chart").clientWidth));
}

/**
 * @param {Span} span Read whenever the table is drawn.
 * @returns {Column<Type>[]}
 */
function typeChangeColumns(span) {
    const objects = (/** @type {Type} */ type) => changeOver(type.counts, span);
    const bytes = (/** @type {Type} */ type) => changeOver(type.sizes, span);
    const sizeIn = (/** @type {string} */ title, /** @type {keyof Span} */ end) => ({
        title,
        className: "optional",
        cell: (/** @type {Type} */ type) => bytesText(type.sizes[span[end]]),
        key: (/** @type {Type} */ type) => type.sizes[span[end]],
    });
    return [
        typeColumn(),
        { title: "Trend", className: "trend optional", cell: (type) => sparkline(type.sizes) },
        sizeIn("Before", "from"),
        sizeIn("After", "to"),
        {
            title: "Objects",
            className: "",
            cell: (type) => changeCell(objects(type), countText),
            key: objects,
        },
        { title: "Size", className: "", cell: (type) => changeCell(bytes(type)), key: bytes },
    ];
}

function showPathChanges() {
    const objects = (/** @type {RawPathChange} */ [before, after]) => after - before;
    const bytes = (/** @type {RawPathChange} */ [, , before, after]) => after - before;
    /** @type {Column<RawPathChange>[]} */
    const columns = [
        { title: "Path", className: "name wrapping", cell: (change) => pathLine(change[4]) },
        {
            title: "Objects",
            className: "optional",
            cell: (change) => changeCell(objects(change), countText),
            key: objects,
        },
        { title: "Size", className: "", cell: (change) => changeCell(bytes(change)), key: bytes },
    ];
    new SortedTable(byId("path-changes"), columns, { firstRows: 5, empty: "No path changed" }).show(
        report.pathChanges,
    );
}

function showDumpList() {
    const verdicts = {
        complete: ["good", "Complete"],
        incomplete: ["bad", "Incomplete"],
        unknown: ["unsure", "Unverified"],
    };
    const verdict = (/** @type {Dump} */ dump) =>
        element("span", `verdict ${verdicts[dump.verdict][0]}`, verdicts[dump.verdict][1]);
    /** @type {Column<Dump>[]} */
    const columns = [
        { title: "File", className: "name", cell: (dump) => report.names[dump.file] },
        { title: "Taken", className: "optional", cell: (dump) => timeText(dump.time) || "–" },
        { title: "Verdict", className: "", cell: verdict },
        { title: "Objects", className: "optional", cell: (dump) => countText(dump.objects) },
        { title: "Live heap", className: "", cell: (dump) => bytesText(dump.bytes) },
        { title: "RSS", className: "optional", cell: (dump) => (dump.rss ? bytesText(dump.rss) : "–") },
    ];
    new SortedTable(byId("dump-list"), columns, { firstRows: 10, empty: "" }).show(report.dumps);
}

/**
 * The two menus move each other, so that the first dump chosen is always the older.
 * @param {Span} span
 * @param {() => void} changed
 */
function offerSpans(span, changed) {
    const [from, to] = ["compare-from", "compare-to"].map(
        (id) => /** @type {HTMLSelectElement} */ (byId(id)),
    );
    const choices = () =>
        report.dumps.map((dump, i) => new Option(`${i + 1}. ${report.names[dump.file]}`, String(i)));
    const choose = (/** @type {Span} */ chosen) => {
        Object.assign(span, chosen);
        [from.value, to.value] = [String(span.from), String(span.to)];
        changed();
    };
    fill(from, ...choices().slice(0, -1));
    fill(to, ...choices().slice(1));
    from.addEventListener("change", () =>
        choose({ from: +from.value, to: Math.max(span.to, +from.value + 1) }),
    );
    to.addEventListener("change", () => choose({ from: Math.min(span.from, +to.value - 1), to: +to.value }));
    choose(span);
}

export function showGrowth() {
    byId("growth").hidden = byId("growth-link").hidden = false;
    const span = { from: 0, to: report.dumps.length - 1 };
    const table = new SortedTable(byId("type-changes"), typeChangeColumns(span), {
        firstRows: 8,
        empty: "No type changed",
    });
    offerSpans(span, () => {
        drawGrowthChart(span);
        table.show(changedTypes(span));
    });
    drawToWidth(byId("growth-chart"), () => drawGrowthChart(span));
    showPathChanges();
    showDumpList();
}
