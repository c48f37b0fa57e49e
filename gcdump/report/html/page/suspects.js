// A card for each finding: what grows, the evidence, and the path that holds it. The suspects' are in view,
// and the rest are a click away.

import { lastDump, report } from "./data.js";
import { byId, element, fill } from "./dom.js";
import { bytesText, changeText, countText, plural, sentence, shareText } from "./format.js";
import { zoomToSuspect } from "./map_layout.js";
import { typeLink, typeWithNamespace } from "./names.js";
import { drawPath, pathLine } from "./paths.js";
import { SPAN_KEYS, changeOver, isWholeSpan, spanText, withinSpan } from "./span.js";
import { foldable, follow, viewLink } from "./view.js";

/**
 * @import { Child } from "./dom.js"
 * @import { Finding, Stack } from "./data.js"
 */

const SUSPECTS_OPEN = 2;
const LONGEST_TRAIL = 5;

/**
 * Nothing, if there is no content.
 * @param {string} title
 * @param {...Child} content
 */
function fact(title, ...content) {
    return content.some(Boolean) ? [element("dt", "", title), element("dd", "", ...content)] : [];
}

/** @param {string[]} texts One for each dump. */
function trail(texts) {
    const shown = texts.length > LONGEST_TRAIL ? [...texts.slice(0, 2), "…", ...texts.slice(-2)] : texts;
    return shown.join(" → ");
}

/** @param {Finding["parts"][number]} part */
function partLine([[name, row], bytes]) {
    const size = element("span", "faint", bytesText(bytes));
    return element("div", "spread", typeLink(report.names[name], row), size);
}

/** @param {Finding} finding */
function findingFacts(finding) {
    const hasSeries = finding.sizes.length > 1;
    const [holder, aside = ""] = finding.heldBy.split(/(; .*)/);
    const share = shareText(finding.retained, lastDump.bytes);
    return element(
        "dl",
        "facts",
        ...fact("Held by", element("strong", "", holder), aside),
        ...finding.sites.flatMap(([caption, text]) => fact(caption, text)),
        ...fact("Values", ...finding.samples.map((value) => element("code", "value", value))),
        ...fact(
            "Its objects",
            trail((hasSeries ? withinSpan(finding.counts) : finding.counts).map(countText)),
        ),
        ...fact("All of it", hasSeries && trail(withinSpan(finding.sizes).map(bytesText))),
        ...fact("Keeps alive", `${bytesText(finding.retained)}, ${share} of the heap`),
        ...fact("Includes", ...finding.parts.map(partLine)),
        ...fact(finding.confidence === "low" ? "No suspect" : "Evidence", sentence(finding.reason)),
    );
}

/** @param {Finding} finding */
function findingStory(finding) {
    const { pattern, detail, advice } = finding;
    return element(
        "div",
        "story",
        pattern !== "" && element("p", "pattern", `Looks like ${pattern}.`),
        ...[detail, advice].map((text) => text !== "" && element("p", "advice", text)),
        findingFacts(finding),
    );
}

/**
 * @param {Stack} stack
 * @param {string} key
 */
function siteStack({ method, samples, frames }, key) {
    const summary = element(
        "summary",
        "",
        element("span", "type", method),
        element("span", "count faint", plural(samples, "sample")),
    );
    const items = frames.map((frame) => element("li", "type", frame));
    return foldable(key, "frames", false, summary, element("ol", "", ...items));
}

/**
 * @param {Finding} finding
 * @param {string} key
 * @param {string} zoom Where the map shows it, if anywhere.
 */
function findingEvidence({ paths: [main, ...others], stacks }, key, zoom) {
    const mapLink = zoom !== "" && viewLink("link", { section: "map", zoom }, "Show on the map");
    return element(
        "div",
        "evidence",
        element("div", "label spread", "Path from the root", mapLink),
        drawPath(...main),
        others.length > 0 && element("div", "label", "Also held by"),
        ...others.map((other) => element("p", "", pathLine(...other))),
        stacks.length > 0 && element("div", "label", "Sampled stacks"),
        ...stacks.map((site, i) => siteStack(site, `${key}site${i}`)),
    );
}

/**
 * @param {Finding} finding
 * @param {"suspects" | "minor" | "dropped" | "largest"} list
 * @param {number} index
 */
function findingCard(finding, list, index) {
    const [name, row] = finding.type;
    const [key, isSuspect] = [list + index, list === "suspects"];
    const showsGrowth = finding.sizes.length > 1;
    const summary = element(
        "summary",
        "",
        isSuspect && element("span", "rank", String(index + 1)),
        finding.heading
            ? element("span", "qualified", element("span", "type", finding.heading))
            : typeWithNamespace({ name: report.names[name], row }),
        element("span", "gist faint", list === "dropped" ? finding.reason : `held by ${finding.heldBy}`),
        isSuspect &&
            element("span", `tag confidence ${finding.confidence}`, `${finding.confidence} confidence`),
        element(
            "span",
            "amount",
            showsGrowth ? changeText(changeOver(finding.sizes)) : bytesText(finding.retained),
        ),
    );
    const body = element(
        "div",
        "finding-body",
        findingStory(finding),
        findingEvidence(finding, key, isSuspect ? zoomToSuspect(index + 1) : ""),
    );
    const className = isSuspect ? "card finding suspect-card" : "finding";
    return foldable(key, className, isSuspect && index < SUSPECTS_OPEN, summary, body);
}

/**
 * @param {number} count
 * @param {Finding[]} listed
 */
function omissionNote(count, listed) {
    const text = `${countText(count - listed.length)} more are left out. "gcdump leaks --all" lists them.`;
    return count > listed.length && element("p", "faint hint", text);
}

/**
 * With no suspect to look at, these start open.
 * @param {"minor" | "dropped" | "largest"} list
 * @param {string} title
 * @param {number} count
 */
function lesserFindings(list, title, count) {
    const summary = element("summary", "", title, element("span", "tag", countText(count)));
    const cards = element("div", "card", ...report[list].map((finding, i) => findingCard(finding, list, i)));
    const group = foldable(
        list,
        "lesser",
        report.suspectCount === 0,
        summary,
        cards,
        omissionNote(count, report[list]),
    );
    group.id = list;
    return count > 0 && group;
}

function drawSuspects() {
    const spanNote = `These were found over all ${report.dumps.length} dumps. Their growth is shown for ${spanText()}.`;
    fill(
        byId("suspects"),
        !isWholeSpan() && element("p", "faint hint", spanNote),
        ...report.suspects.map((suspect, i) => findingCard(suspect, "suspects", i)),
        omissionNote(report.suspectCount, report.suspects),
        lesserFindings("minor", "Minor growth", report.minorCount),
        lesserFindings("largest", "Largest structures", report.largest.length),
        lesserFindings("dropped", "Ignored or dropped", report.droppedCount),
        element("p", "faint hint", `${report.caveat} ${report.limits}`),
    );
}

export function showSuspects() {
    follow(SPAN_KEYS, drawSuspects);
}
