// A card for each leak suspect: what grows, and the path that holds it.

import { hasHistory, lastDump, report } from "./data.js";
import { byId, element, fill } from "./dom.js";
import { bytesText, changeText, countText, plural, shareText } from "./format.js";
import { typeLink, typeWithNamespace } from "./names.js";
import { drawPath, pathLine } from "./paths.js";
import { SPAN_KEYS, changeOver, isWholeSpan, spanText, withinSpan } from "./span.js";
import { follow, foldable } from "./view.js";

/**
 * @import { Child } from "./dom.js"
 * @import { Suspect } from "./data.js"
 */

const SUSPECTS_OPEN = 2;
const LONGEST_TRAIL = 5;

/**
 * @param {string} title
 * @param {...Child} content
 */
function fact(title, ...content) {
    return [element("dt", "", title), element("dd", "", ...content)];
}

/** @param {string[]} texts One for each dump. */
function trail(texts) {
    return (texts.length > LONGEST_TRAIL ? [...texts.slice(0, 2), "…", ...texts.slice(-2)] : texts).join(
        " → ",
    );
}

/** @param {Suspect} suspect */
function suspectFacts(suspect) {
    const parts = suspect.parts.map(([[name, row], bytes]) =>
        element(
            "div",
            "spread",
            typeLink(report.names[name], row),
            element("span", "faint", bytesText(bytes)),
        ),
    );
    const share = shareText(suspect.retained, lastDump.bytes);
    return element(
        "dl",
        "facts",
        ...fact("Held by", element("strong", "held-by", suspect.heldBy)),
        ...fact("Its objects", trail(withinSpan(suspect.counts).map(countText))),
        ...(hasHistory ? fact("All of it", trail(withinSpan(suspect.sizes).map(bytesText))) : []),
        ...fact("Keeps alive", `${bytesText(suspect.retained)}, ${share} of the heap`),
        ...(parts.length ? fact("Includes", ...parts) : []),
    );
}

/** @param {Suspect} suspect */
function suspectStory(suspect) {
    const pattern = suspect.pattern !== "" && element("p", "pattern", `Looks like ${suspect.pattern}.`);
    const advice = suspect.advice !== "" && element("p", "advice", suspect.advice);
    return element("div", "story", pattern, advice, suspectFacts(suspect));
}

/** @param {Suspect} suspect */
function suspectPaths({ paths: [main, ...others], holder }) {
    return element(
        "div",
        "evidence",
        element("div", "label", "Path from the root"),
        drawPath(main, holder),
        others.length > 0 && element("div", "label", "Also held by"),
        ...others.map((path) => element("p", "", pathLine(path))),
    );
}

/**
 * @param {Suspect} suspect
 * @param {number} index
 */
function suspectCard(suspect, index) {
    const [name, row] = suspect.type;
    const summary = element(
        "summary",
        "",
        element("span", "rank", String(index + 1)),
        typeWithNamespace({ name: report.names[name], row }),
        element("span", "gist faint", suspect.pattern),
        element(
            "span",
            "amount",
            hasHistory ? changeText(changeOver(suspect.sizes)) : bytesText(suspect.retained),
        ),
    );
    const body = element("div", "suspect-body", suspectStory(suspect), suspectPaths(suspect));
    return foldable(`suspect${index}`, "card suspect-card", index < SUSPECTS_OPEN, summary, body);
}

function suspectsFootnote() {
    const omitted = report.suspectCount - report.suspects.length;
    if (omitted > 0)
        return `Left out: ${plural(omitted, "less likely suspect")}. "gcdump leaks" lists them all.`;
    if (hasHistory) return report.suspectCount === 0 && "Nothing grows steadily. What did change is below.";
    return "One dump shows what is large, but not what grows. To tell a leak from a cache, give gcdump html two or three taken some minutes apart.";
}

function drawSuspects() {
    const footnote = suspectsFootnote();
    const spanNote = `Suspects are found over all ${report.dumps.length} dumps. Their figures here are for ${spanText()}.`;
    fill(
        byId("suspects"),
        report.suspectCount > 0 && !isWholeSpan() && element("p", "faint hint", spanNote),
        ...report.suspects.map(suspectCard),
        footnote && element("p", "faint hint", footnote),
    );
}

export function showSuspects() {
    follow(SPAN_KEYS, drawSuspects);
}
