// Draws a chain of references from a root down to some objects.

import { Flag, readStep } from "./data.js";
import { button, element } from "./dom.js";
import { countText, plural } from "./format.js";
import { shortRoot, typeLink } from "./names.js";

/** @import { RawPath, Step } from "./data.js" */

const STEPS_SHOWN_WHOLE = 9;

/** @param {Step} step */
export function stepLabel(step) {
    if (step.flags & Flag.madeUp) {
        const root = element("span", "type", shortRoot(step.name));
        root.title = step.name;
        return root;
    }
    const field = step.field !== "" && element("span", "field", `.${step.field}`);
    return element("span", "member", typeLink(step.name, step.row), field);
}

/** @param {Step} step */
export function stepTags(step) {
    return [
        (step.flags & Flag.chain) !== 0 && element("span", "tag", "linked to one another"),
        (step.flags & Flag.weakKey) !== 0 && element("span", "tag", "weak table"),
        (step.flags & Flag.holder) !== 0 && element("span", "tag look", "look here"),
    ];
}

/**
 * @param {RawPath[number]} raw
 * @param {number} index
 */
function stepItem(raw, index) {
    if (typeof raw === "number") return element("li", "gap faint", `${plural(raw, "step")} left out`);
    const step = readStep(raw);
    const item = element("li", "", element("span", "what", stepLabel(step), ...stepTags(step)));
    const isRoot = index === 0 && step.count === 0 && (step.flags & Flag.unreached) === 0;
    item.classList.toggle("root", isRoot);
    item.classList.toggle("holder", (step.flags & Flag.holder) !== 0);
    item.append(element("span", "count", step.count ? `× ${countText(step.count)}` : isRoot && "root"));
    return item;
}

/**
 * Puts a button in the place of a run of steps.
 * @param {HTMLElement[]} run
 */
function collapse(run) {
    if (run.length < 2) return;
    const expand = () => {
        gap.replaceWith(...run);
        run[0].querySelector("a")?.focus();
    };
    const gap = element("li", "gap", button("link", expand, `${run.length} more steps`));
    run[0].replaceWith(gap);
    for (const item of run) item.remove();
}

/**
 * A long path shows its ends and its holder, and the rest on request.
 * @param {RawPath} path
 */
export function drawPath(path) {
    const items = path.map(stepItem);
    const list = element("ol", "path", ...items);
    if (items.length > STEPS_SHOWN_WHOLE) {
        const [from, to] = [2, items.length - 4];
        const holder = items.findIndex((item) => item.classList.contains("holder"));
        const isSplit = holder >= from && holder < to;
        collapse(items.slice(from, isSplit ? holder : to));
        if (isSplit) collapse(items.slice(holder + 1, to));
    }
    return list;
}

/**
 * The path as running text, for a table: its root, and its last steps.
 * @param {RawPath} path
 */
export function pathLine(path) {
    const shown = path.length > 6 ? [...path.slice(0, 2), 0, ...path.slice(-3)] : path;
    const labels = shown.map((raw) => (typeof raw === "number" ? "…" : stepLabel(readStep(raw))));
    const arrow = () => element("span", "faint", " → ");
    return element("span", "path-line", ...labels.flatMap((label, i) => [i > 0 && arrow(), label]));
}
