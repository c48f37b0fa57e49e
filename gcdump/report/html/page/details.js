// The sheet that opens on any type's name: who holds the type, what it holds, and its paths from the roots.

import { sparkline } from "./charts.js";
import { hasHistory, lastDump, readStep, report, types } from "./data.js";
import { byId, element, fill, meter } from "./dom.js";
import { bytesText, changeText, countText, plural, shareText } from "./format.js";
import { shortName, typeLink } from "./names.js";
import { drawPath, stepLabel, stepTags } from "./paths.js";

/**
 * @import { Child } from "./dom.js"
 * @import { RawStep, Step, Type } from "./data.js"
 */

/**
 * @param {string} title
 * @param {string} value
 * @param {Child} below
 */
function detailFigure(title, value, below) {
    return element(
        "div",
        "",
        element("div", "label", title),
        element("div", "figure", value),
        element("div", "faint", below),
    );
}

/** @param {Type} type */
function detailFigures(type) {
    const share = (/** @type {number} */ bytes) => `${shareText(bytes, lastDump.bytes)} of the heap`;
    return element(
        "div",
        "figures",
        detailFigure(
            "Objects",
            countText(type.count),
            type.count > 0 && `${bytesText(type.bytes / type.count)} each`,
        ),
        detailFigure("Size", bytesText(type.bytes), share(type.bytes)),
        detailFigure("Retained", bytesText(type.retained), share(type.retained)),
        hasHistory && detailFigure("Change", changeText(type.bytes - type.sizes[0]), sparkline(type.sizes)),
    );
}

/**
 * The field is that of the type on show, so it comes first.
 * @param {Step} step
 */
function heldLabel(step) {
    const field = step.field !== "" && element("span", "field", `.${step.field} → `);
    return element("span", "member", field, typeLink(step.name, step.row));
}

/**
 * @param {string} title
 * @param {number} references
 * @param {RawStep[]} neighbours
 * @param {(step: Step) => HTMLElement} label
 */
function neighbourSection(title, references, neighbours, label) {
    const steps = neighbours.map(readStep);
    const rest = references - steps.reduce((sum, step) => sum + step.count, 0);
    const items = steps.map((step) =>
        element(
            "li",
            "spread",
            element("span", "what", label(step), ...stepTags(step)),
            element("span", "metered", countText(step.count), meter(step.count / references)),
        ),
    );
    return element(
        "section",
        "",
        element("h3", "spread", title, element("span", "faint", plural(references, "reference"))),
        element(
            "ul",
            "neighbours",
            ...items,
            references === 0 && element("li", "faint", "Nothing"),
            rest > 0 && element("li", "faint", `and ${plural(rest, "other reference")}`),
        ),
    );
}

/** @param {Type} type */
function pathSection(type) {
    const paths = type.raw[8];
    const rest = type.bytes - paths.reduce((sum, [bytes]) => sum + bytes, 0);
    const drawn = paths.flatMap(([bytes, path]) => [
        element("div", "label", `${bytesText(bytes)}, ${shareText(bytes, type.bytes)} of the type`),
        drawPath(path),
    ]);
    const others =
        rest > 0 &&
        element("p", "faint", `${bytesText(rest)} is on other paths, which "gcdump paths" lists.`);
    return element("section", "", element("h3", "", "Paths from the roots"), ...drawn, others);
}

/** @param {Type} type */
function drawDetails(type) {
    const [, , , , referencesIn, holders, referencesOut, held] = type.raw;
    const title = element("h2", "type", shortName(type.name));
    title.id = "details-title";
    const sections = [
        neighbourSection("Held by", referencesIn, holders, stepLabel),
        neighbourSection("Holds", referencesOut, held, heldLabel),
        pathSection(type),
    ];
    const gone = element("p", "faint", `${report.names[lastDump.file]} has no objects of this type.`);
    fill(
        byId("details-body"),
        title,
        element(
            "p",
            "full-name faint",
            element("span", "type", type.name),
            type.module && ` in ${type.module}`,
        ),
        detailFigures(type),
        ...(type.count > 0 ? sections : [gone]),
    );
}

export function offerDetails() {
    const dialog = /** @type {HTMLDialogElement} */ (byId("details"));
    /** @type {Type[]} */
    let visited = [];
    const show = (/** @type {Type[]} */ trail) => {
        visited = trail;
        drawDetails(trail[trail.length - 1]);
        byId("details-back").hidden = trail.length < 2;
        if (!dialog.open) dialog.showModal();
        byId(trail.length < 2 ? "details-close" : "details-back").focus();
        dialog.scrollTop = 0;
    };
    document.addEventListener("click", (event) => {
        const target = /** @type {Element} */ (event.target);
        const link =
            target.closest("[data-row]") ??
            target.closest("tbody tr")?.querySelector(".qualified [data-row]");
        if (!(link instanceof HTMLElement) || (link !== target && String(getSelection()) !== "")) return;
        event.preventDefault();
        show([...(dialog.open ? visited : []), types[Number(link.dataset.row) - 1]]);
    });
    byId("details-back").addEventListener("click", () => show(visited.slice(0, -1)));
    byId("details-close").addEventListener("click", () => dialog.close());
    // The sheet covers the dialog, so a press that reaches the dialog itself is on its backdrop.
    dialog.addEventListener("mousedown", (event) => {
        if (event.target === dialog && event.offsetX < 0) dialog.close();
    });
}
