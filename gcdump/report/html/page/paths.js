// Draws a chain of references from a root down to some objects.

import { Flag, Owner, readPath, types } from "./data.js";
import { button, element, tag } from "./dom.js";
import { countText } from "./format.js";
import { breakable, typeLink } from "./names.js";
import { recall, remember } from "./view.js";

/** @import { Step } from "./data.js" */

const STEPS_SHOWN_WHOLE = 9;
const STEPS_ON_A_LINE = 6;
/** @type {[flag: number, text: string][]} */
const STEP_TAGS = [
    [Flag.chain, "linked to one another"],
    [Flag.weakKey, "weak table"],
    [Flag.singleton, "a singleton"],
    [Flag.rootScope, "the root scope"],
];

/** @param {Step} step */
export function stepLabel(step) {
    if (step.flags & Flag.madeUp) return element("span", "type", ...breakable(step.name));
    const field = step.field !== "" && element("span", "field", element("wbr", ""), `.${step.field}`);
    return element("span", "member", typeLink(step.name, step.row), field);
}

/** @param {Step} step */
export function stepTags(step) {
    return STEP_TAGS.flatMap(([flag, text]) => (step.flags & flag ? tag(text) : []));
}

/**
 * @param {Step} step
 * @param {number} index
 */
function stepItem(step, index) {
    const item = element("li", "", element("span", "what", stepLabel(step), ...stepTags(step)));
    const isRoot = index === 0 && step.count === 0 && (step.flags & Flag.unreached) === 0;
    item.classList.toggle("root", isRoot);
    item.append(element("span", "count", step.count ? ` × ${countText(step.count)}` : isRoot && " root"));
    return item;
}

/**
 * The steps that a folded path still shows: its ends, the holder, and the nearest objects of the
 * application's that hold the rest. The way through a DI container to a singleton says nothing of the
 * application, so a path that has one starts there.
 * @param {Step[]} steps
 * @param {number} holder
 * @param {number} longestWhole
 */
function keptSteps(steps, holder, longestWhole) {
    const last = steps.length - 1;
    const lastWhere = (/** @type {(step: Step, index: number) => unknown} */ test) =>
        steps.map((step, i) => Boolean(test(step, i))).lastIndexOf(true);
    const isOwn = (/** @type {Step} */ step) => types[step.row - 1]?.owner === Owner.application;
    const start = Math.max(
        0,
        lastWhere((step, i) => step.flags & (Flag.singleton | Flag.rootScope) && (holder < 0 || i <= holder)),
    );
    const notable = [
        start,
        holder,
        holder > 0 ? holder + 1 : start,
        lastWhere((step) => isOwn(step) && step.count === 1),
        lastWhere((step, i) => isOwn(step) && i < last),
        last - 1,
        last,
    ];
    return [...steps.keys()].filter(
        (i) => i >= start && (last - start < longestWhole || notable.includes(i)),
    );
}

/**
 * Puts a button in the place of each run of steps that is neither kept nor was unfolded before.
 * @param {HTMLElement[]} items In their parent, one for each step.
 * @param {number[]} kept In order, and with the last.
 * @param {string} key What the path is remembered by.
 * @param {(unfold: HTMLElement, isFirst: boolean) => HTMLElement} gapFor
 */
function foldRuns(items, kept, key, gapFor) {
    kept.forEach((end, i) => {
        const start = i > 0 ? kept[i - 1] + 1 : 0;
        const run = items.slice(start, end);
        const runKey = `${key}:${start}`;
        if (run.length < 2 || recall(runKey)) return;
        const unfold = () => {
            remember(runKey, 1);
            gap.replaceWith(...run);
            run.map((item) => item.querySelector("a"))
                .find(Boolean)
                ?.focus({ preventScroll: true });
        };
        const label = i > 0 ? `${run.length} more steps` : `${run.length} steps through the DI container`;
        const gap = gapFor(button("link", unfold, label), i === 0);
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
    items[holder]?.firstElementChild?.append(...tag("look here", "look"));
    const kept = keptSteps(steps, holder, STEPS_SHOWN_WHOLE);
    foldRuns(items, kept, `path${path}`, (unfold) => element("li", "gap", unfold));
    return list;
}

/**
 * The path as running text, for a table.
 * @param {number} path
 * @param {number} holder The step to look at, or -1.
 */
export function pathLine(path, holder = -1) {
    const steps = readPath(path);
    const joined = (/** @type {HTMLElement} */ label, /** @type {boolean} */ isFirst) =>
        element("span", "", !isFirst && element("span", "faint", " → "), label);
    const items = steps.map((step, i) => joined(stepLabel(step), i === 0));
    items[holder]?.classList.add("holder");
    const line = element("span", "path-line", ...items);
    foldRuns(items, keptSteps(steps, holder, STEPS_ON_A_LINE), `line${path}`, joined);
    return line;
}
