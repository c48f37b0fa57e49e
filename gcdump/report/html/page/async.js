// The async methods that wait in the last dump, merged into stacks.

import { report } from "./data.js";
import { byId, element, fill } from "./dom.js";
import { bytesText, countText, plural } from "./format.js";
import { shortName } from "./names.js";
import { SortedTable } from "./table.js";
import { foldable, follow } from "./view.js";

/**
 * @import { AsyncFrame, AsyncStack } from "./data.js"
 * @import { Column } from "./table.js"
 */

const DEEPEST_INDENT = 12;

/** @param {AsyncFrame} frame */
function frameName({ name, isMethod }) {
    const whole = report.names[name];
    const label = element("span", isMethod ? "type" : "type faint", isMethod ? whole : shortName(whole));
    label.title = whole;
    return label;
}

/** @param {AsyncFrame} frame */
function frameItem(frame) {
    const figures = element(
        "span",
        "count faint",
        `× ${countText(frame.count)} · ${bytesText(frame.retained)}`,
    );
    const item = element("li", "spread", frameName(frame), figures);
    item.style.paddingLeft = `${Math.min(frame.depth, DEEPEST_INDENT) * 0.6}em`;
    return item;
}

/**
 * The frame that a stack is known by: its innermost method.
 * @param {AsyncStack} stack
 */
function leadingFrame({ frames }) {
    return frames.find((frame) => frame.isMethod) ?? frames[0];
}

/** @param {AsyncStack} stack */
function stackCell(stack) {
    const { frames, frameCount } = stack;
    const leading = leadingFrame(stack);
    const summary = element(
        "summary",
        "",
        element(
            "span",
            "",
            frameName(leading),
            leading !== frames[0] && element("span", "faint", " awaits ", frameName(frames[0])),
            frames[0].isCycle && element("span", "tag look", "deadlock"),
        ),
    );
    const rest =
        frameCount > frames.length &&
        element("li", "faint", `and ${plural(frameCount - frames.length, "more frame")}`);
    const list = element("ol", "", ...frames.map(frameItem), rest);
    return foldable(`stack${report.stacks.indexOf(stack)}`, "frames", false, summary, list);
}

export function showAsync() {
    if (report.stacks.length === 0) return;
    byId("async").hidden = false;
    fill(
        byId("async-summary"),
        `${plural(report.waitingMethods, "method")} in the last dump, with ${bytesText(report.waitingRetained)} retained. `,
        "In a stack, each line resumes when the one above it completes.",
    );
    const count = (/** @type {AsyncStack} */ stack) => leadingFrame(stack).count;
    const retained = (/** @type {AsyncStack} */ stack) => leadingFrame(stack).retained;
    /** @type {Column<AsyncStack>[]} */
    const columns = [
        { title: "Stack", className: "name wrapping", cell: stackCell },
        { title: "Waiting", className: "", cell: (stack) => countText(count(stack)), key: count },
        {
            title: "Retained",
            className: "optional",
            cell: (stack) => bytesText(retained(stack)),
            key: retained,
        },
    ];
    const table = new SortedTable(byId("async-table"), columns, {
        sortKey: "asyncSort",
        sortBy: "Waiting",
        firstRows: 5,
        empty: "",
    });
    follow(["asyncSort"], () => table.show(report.stacks));
}
