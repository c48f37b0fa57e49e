// The two dumps that are being compared. Every change on the page is measured between them.

import { hasHistory, hasManyProcesses, report } from "./data.js";
import { byId, fill } from "./dom.js";
import { follow, go, view } from "./view.js";

/** @type {import("./view.js").ViewKey[]} */
export const SPAN_KEYS = ["from", "to"];

/** Indexes of two dumps. Given two dumps or more, `from` is the lower. */
export function chosenSpan() {
    const last = report.dumps.length - 1;
    const index = (/** @type {string | undefined} */ number) => Math.trunc(Number(number)) - 1;
    const to = index(view.to) > 0 ? Math.min(index(view.to), last) : last;
    return { from: index(view.from) > 0 ? Math.max(0, Math.min(index(view.from), to - 1)) : 0, to };
}

/**
 * @template Value
 * @param {Value[]} byDump
 */
export function withinSpan(byDump) {
    const { from, to } = chosenSpan();
    return byDump.slice(from, to + 1);
}

/** @param {number[]} byDump */
export function changeOver(byDump) {
    const { from, to } = chosenSpan();
    return byDump[to] - byDump[from];
}

export function isWholeSpan() {
    return withinSpan(report.dumps).length === report.dumps.length;
}

export function spanText() {
    const { from, to } = chosenSpan();
    return `dumps ${from + 1} to ${to + 1}`;
}

/** @param {string} title Of a change. It gains the dumps' numbers unless all are compared. */
export function spanTitle(title) {
    return isWholeSpan() ? title : `${title}, ${spanText()}`;
}

/** @param {string} title Of a figure that only the last dump has. It says so while some dumps are chosen. */
export function lastTitle(title) {
    return isWholeSpan() ? title : `${title}, last dump`;
}

/** Says in their headings which sections never follow the chosen dumps. */
export function labelLastDump() {
    const owner = hasManyProcesses ? ` of ${report.processes[0].name}` : "";
    for (const label of document.querySelectorAll(".of-last"))
        fill(label, (hasHistory || hasManyProcesses) && ` in the last dump${owner}`);
}

/** The two menus move each other, so that the first dump chosen is always the older. */
export function offerSpans() {
    const [from, to] = ["compare-from", "compare-to"].map(
        (id) => /** @type {HTMLSelectElement} */ (byId(id)),
    );
    const choices = () =>
        report.dumps.map((dump, i) => new Option(`${i + 1}. ${report.names[dump.file]}`, String(i)));
    const choose = (/** @type {number} */ first, /** @type {number} */ last) =>
        go({
            section: "growth",
            from: first > 0 ? String(first + 1) : "",
            to: last < report.dumps.length - 1 ? String(last + 1) : "",
        });
    fill(from, ...choices().slice(0, -1));
    fill(to, ...choices().slice(1));
    from.addEventListener("change", () => choose(+from.value, Math.max(+to.value, +from.value + 1)));
    to.addEventListener("change", () => choose(Math.min(+from.value, +to.value - 1), +to.value));
    follow(SPAN_KEYS, () => {
        from.value = String(chosenSpan().from);
        to.value = String(chosenSpan().to);
    });
}
