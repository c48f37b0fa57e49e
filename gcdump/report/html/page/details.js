// The sheet that opens on any type's name: who holds the type, what it holds, and its paths from the roots.

import { verdictChip } from "./bar.js";
import { sparkline } from "./charts.js";
import { hasHistory, lastDump, readStep, report, types, typesByKey } from "./data.js";
import { button, byId, element, fill, meter } from "./dom.js";
import { bytesText, changeText, countText, plural, shareText } from "./format.js";
import { breakable, shortName, typeLink } from "./names.js";
import { drawPath, stepLabel, stepTags } from "./paths.js";
import { SPAN_KEYS, changeOver, spanTitle, withinSpan } from "./span.js";
import { follow, go, recall, remember, view, viewLink } from "./view.js";

/**
 * @import { Child } from "./dom.js"
 * @import { Step, Type } from "./data.js"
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
        hasHistory &&
            detailFigure(
                spanTitle("Change"),
                changeText(changeOver(type.sizes)),
                sparkline(withinSpan(type.sizes)),
            ),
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
 * @param {Type["held"]} neighbours
 * @param {(step: Step) => HTMLElement} label
 */
function neighbourSection(title, [references, raw], label) {
    const steps = raw.map(readStep);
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
function sampleSection({ samples }) {
    const values = samples.map((value) => element("code", "value", value));
    return samples.length > 0 && element("section", "", element("h3", "", "Some values"), ...values);
}

/** @param {Type} type */
function generationSection(type) {
    const items = report.generations.map(({ name }, i) => {
        const bytes = type.generations[i];
        return (
            bytes > 0 &&
            element(
                "li",
                "spread",
                name,
                element("span", "metered", bytesText(bytes), meter(bytes / type.bytes)),
            )
        );
    });
    return (
        items.some(Boolean) &&
        element("section", "", element("h3", "", "Generations"), element("ul", "shares", ...items))
    );
}

/** @param {Type} type */
function pathSection(type) {
    const { paths } = type;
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

/**
 * Says why a suspect's figures differ from those of its type.
 * @param {Type} type
 */
function suspectNotes(type) {
    return report.suspects.flatMap(({ type: [, row], count, retained, isOfLead }, index) => {
        if (row !== type.row || !isOfLead) return [];
        const link = viewLink("link", { section: "overview", type: "" }, `Suspect ${index + 1}`);
        const text =
            ` has ${count === type.count ? "all" : countText(count)} of these objects. With what holds them ` +
            `and what they share, it keeps ${bytesText(retained)} alive. Retained counts only what the ` +
            "type's objects keep alive alone.";
        return [element("p", "banner note", link, text)];
    });
}

/** @param {Type} type */
function drawDetails(type) {
    const title = element("h2", "type", ...breakable(shortName(type.name)));
    title.id = "details-title";
    const sections = [
        sampleSection(type),
        neighbourSection("Referred to by", type.holders, stepLabel),
        neighbourSection("Refers to", type.held, heldLabel),
        pathSection(type),
        generationSection(type),
    ];
    const gone = element("p", "faint", `${report.names[lastDump.file]} has no objects of this type.`);
    fill(
        byId("details-body"),
        title,
        element(
            "p",
            "full-name faint",
            element("span", "type", ...breakable(type.name)),
            type.module && ` in ${type.module}`,
        ),
        hasHistory && element("p", "faint hint", "All but the change is of the last dump."),
        detailFigures(type),
        ...suspectNotes(type),
        ...(type.count > 0 ? sections : [gone]),
    );
}

/** A click anywhere in a row of types opens its type. */
function offerRows() {
    document.addEventListener("click", (event) => {
        const target = /** @type {Element} */ (event.target);
        const link = target.closest("tbody tr")?.querySelector(".qualified a");
        if (link instanceof HTMLElement && !target.closest("a, button") && String(getSelection()) === "")
            link.click();
    });
}

/**
 * A link may come from another report, or name a type that was folded.
 * @param {string} key Empty if no type is missing.
 */
function noteMissingType(key) {
    const why = types.length < report.typeCount ? " It may be among the small ones that were left out." : "";
    const text = element(
        "span",
        "",
        "This report has no type named ",
        element("span", "type", key),
        `.${why}`,
    );
    byId("notice").hidden = key === "";
    fill(
        byId("notice"),
        key !== "" && text,
        key !== "" && button("plain", () => go({ type: "" }, "replace"), "Dismiss"),
    );
}

export function offerDetails() {
    const dialog = /** @type {HTMLDialogElement} */ (byId("details"));
    const close = () => go({ type: "" });
    follow(["type", ...SPAN_KEYS], (isReturn) => {
        const type = typesByKey.get(view.type ?? "");
        noteMissingType(type ? "" : (view.type ?? ""));
        if (!type) return dialog.close();
        if (!isReturn) {
            remember("sheetScroll", 0, "soon");
            remember("sheetFollowsSheet", Number(dialog.open));
        }
        drawDetails(type);
        byId("details-back").hidden = !recall("sheetFollowsSheet");
        if (!dialog.open) dialog.showModal();
        byId(recall("sheetFollowsSheet") ? "details-back" : "details-close").focus();
        dialog.scrollTop = recall("sheetScroll") ?? 0;
    });
    fill(byId("details-verdict"), verdictChip());
    byId("details-back").addEventListener("click", () => history.back());
    byId("details-close").addEventListener("click", close);
    dialog.addEventListener("cancel", close);
    // A browser may close a dialog without offering to cancel.
    dialog.addEventListener("close", () => !dialog.open && typesByKey.has(view.type ?? "") && close());
    dialog.addEventListener("scroll", () => remember("sheetScroll", dialog.scrollTop, "soon"));
    // The sheet covers the dialog, so a press that reaches the dialog itself is on its backdrop.
    dialog.addEventListener("mousedown", (event) => {
        if (event.target === dialog && event.offsetX < 0) close();
    });
    offerRows();
}
