// Draws a chain of references from a root down to some objects.

import { Flag, Owner, readPath, types } from "./data.js";
import { button, element } from "./dom.js";
import { countText } from "./format.js";
import { typeLink } from "./names.js";
import { recall, remember } from "./view.js";

/** @import { Step } from "./data.js" */

const STEPS_SHOWN_WHOLE = 9;
const STEPS_ON_A_LINE = 6;

/** @param {Step} step */
export function stepLabel(step) {
    if (step.flags & Flag.madeUp) return element("span", "type", step.name);
    const field = step.field !== "" && element("span", "field", `.${step.field}`);
    return element("span", "member", typeLink(step.name, step.row), field);
}

/** @param {Step} step */
export function stepTags(step) {
    return [
        (step.flags & Flag.chain) !== 0 && element("span", "tag", "linked to one another"),
        (step.flags & Flag.weakKey) !== 0 && element("span", "tag", "weak table"),
    ];
}

/**
 * @param {Step} step
 * @param {number} index
 */
function stepItem(step, index) {
    const item = element("li", "", element("span", "what", stepLabel(step), ...stepTags(step)));
    const isRoot = index === 0 && step.count === 0 && (step.flags & Flag.unreached) === 0;
    item.classList.toggle("root", isRoot);
    item.append(element("span", "count", step.count ? `× ${countText(step.count)}` : isRoot && "root"));
    return item;
}

/**
 * The steps that a folded path still shows: its ends, and the nearest objects of the application's that
 * hold the rest, both a single one and any number.
 * @param {Step[]} steps
 * @param {number} tail How many at the end.
 */
function notableSteps(steps, tail) {
    const isOwn = steps.map((step) => types[step.row - 1]?.owner === Owner.application);
    const lastSingle = steps.map((step, i) => isOwn[i] && step.count === 1).lastIndexOf(true);
    const ending = Array.from({ length: tail }, (_, i) => steps.length - 1 - i);
    return new Set([0, lastSingle, isOwn.slice(0, -1).lastIndexOf(true), ...ending]);
}

/**
 * Puts a button in the place of each run of steps that is neither kept nor was unfolded before.
 * @param {HTMLElement[]} items In their parent, one for each step.
 * @param {Set<number>} kept It has the first and the last.
 * @param {string} key What the path is remembered by.
 * @param {(unfold: HTMLElement) => HTMLElement} gapFor
 */
function foldRuns(items, kept, key, gapFor) {
    const bounds = [...kept].filter((index) => index >= 0).sort((a, b) => a - b);
    bounds.slice(1).forEach((end, i) => {
        const run = items.slice(bounds[i] + 1, end);
        const runKey = `${key}:${bounds[i]}`;
        if (run.length < 2 || recall(runKey)) return;
        const unfold = () => {
            remember(runKey, 1);
            gap.replaceWith(...run);
            run[0].querySelector("a")?.focus({ preventScroll: true });
        };
        const gap = gapFor(button("link", unfold, `${run.length} more steps`));
        run[0].replaceWith(gap);
        for (const item of run) item.remove();
    });
}

/**
 * A step to a line. A long path shows its notable steps, and the rest on request.
 * @param {number} path
 * @param {number} holder The step to look at, or -1.
 */
export function drawPath(path, holder = -1) {
    const steps = readPath(path);
    const items = steps.map(stepItem);
    const list = element("ol", "path", ...items);
    items[holder]?.classList.add("holder");
    items[holder]?.firstElementChild?.append(element("span", "tag look", "look here"));
    if (steps.length > STEPS_SHOWN_WHOLE) {
        const kept = notableSteps(steps, 3).add(holder);
        if (holder >= 0 && holder + 1 < steps.length) kept.add(holder + 1);
        foldRuns(items, kept, `path${path}`, (unfold) => element("li", "gap", unfold));
    }
    return list;
}

/**
 * The path as running text, for a table.
 * @param {number} path
 * @param {number} holder The step to look at, or -1.
 */
export function pathLine(path, holder = -1) {
    const steps = readPath(path);
    const after = (/** @type {HTMLElement} */ label) =>
        element("span", "", element("span", "faint", " → "), label);
    const items = steps.map((step, i) => (i > 0 ? after(stepLabel(step)) : stepLabel(step)));
    items[holder]?.classList.add("holder");
    const line = element("span", "path-line", ...items);
    if (steps.length > STEPS_ON_A_LINE)
        foldRuns(items, notableSteps(steps, 2).add(holder), `line${path}`, after);
    return line;
}
