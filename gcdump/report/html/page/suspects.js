// A card for each finding: what grows, the evidence, and the path that holds it. Every suspect has a line at the
// top, the first cards are open, and the other findings are a click away.

import { copyButton } from "./copy.js";
import { hasHistory, hasManyProcesses, report } from "./data.js";
import { button, byId, element, fill, tag } from "./dom.js";
import { bytesText, changeText, countText, plural, sentence, shareText } from "./format.js";
import { zoomToSuspect } from "./map_layout.js";
import { breakable, shortName, typeLink, typeWithNamespace } from "./names.js";
import { drawPath, pathLine } from "./paths.js";
import { SPAN_KEYS, changeOver, isWholeSpan, lastTitle, spanText, withinSpan } from "./span.js";
import { foldable, follow, go, moveFocus, viewLink } from "./view.js";

/**
 * @import { Child } from "./dom.js"
 * @import { Finding, Stack } from "./data.js"
 * @typedef {"bounded" | "minor" | "dropped" | "largest"} LesserList
 */

const SUSPECTS_OPEN = 2;
const LONGEST_TRAIL = 5;

/** @param {Finding} finding */
export function findingName({ heading, type: [name] }) {
    return heading || shortName(report.names[name]);
}

/** @param {Finding} finding */
export function libraryText({ library, libraryVersion }) {
    return `${library} ${libraryVersion}`.trim();
}

/**
 * Nothing, if there is no content. A title and its content are one line of copied text.
 * @param {string} title
 * @param {...Child} content
 */
function fact(title, ...content) {
    const parts = content.map((part) => (typeof part === "string" ? breakable(part) : part)).flat();
    return content.some(Boolean) && element("li", "", element("span", "caption", `${title} `), ...parts);
}

/** @param {Finding} finding */
export function siteLines({ sites }) {
    const lines = sites.map(([caption, text]) => fact(caption, element("span", "site", ...breakable(text))));
    return element("ul", "facts", ...lines);
}

/** @param {Finding} finding */
function followsSpan({ isOfLead, sizes }) {
    return isOfLead && sizes.length > 1;
}

/**
 * Its growth, or from one dump its size. Native memory is known only from the first dump to the last.
 * @param {Finding} finding
 */
function amountText(finding) {
    if (finding.sizes.length === 1) return bytesText(finding.retained + finding.nativeBytes);
    if (followsSpan(finding) && !isWholeSpan())
        return changeText(changeOver(finding.sizes)) + (finding.nativeGrowth ? " managed" : "");
    return changeText(finding.growth + finding.nativeGrowth);
}

/** @param {string[]} texts One for each dump. */
function trail(texts) {
    const shown = texts.length > LONGEST_TRAIL ? [...texts.slice(0, 2), "…", ...texts.slice(-2)] : texts;
    return shown.join(" → ");
}

/** @param {Finding["parts"][number]} part */
function partText([[name, row], bytes]) {
    return element("span", "part", `${bytesText(bytes)} of `, typeLink(report.names[name], row));
}

/** @param {Finding} finding */
function findingFacts(finding) {
    const { nativeBytes, nativeGrowth, retained } = finding;
    const inSpan = (/** @type {number[]} */ byDump) => (followsSpan(finding) ? withinSpan(byDump) : byDump);
    const last = isWholeSpan() ? "" : " (last dump)";
    const all = isWholeSpan() ? "" : " (all dumps)";
    const [holder, aside = ""] = finding.heldBy.split(/(; .*)/);
    const native =
        bytesText(nativeBytes) + last + (nativeGrowth ? `, ${changeText(nativeGrowth)}${all}` : "");
    return element(
        "ul",
        "facts",
        fact("Held by", element("strong", "", ...breakable(holder)), aside),
        fact("Library", !finding.heldBy.includes(finding.libraryVersion) && libraryText(finding)),
        fact("Processes", sentence(finding.spread)),
        fact("State", finding.state && finding.state + last),
        fact("Values", ...finding.samples.flatMap((value) => [element("code", "value", value), " "])),
        fact("Its objects", trail(inSpan(finding.counts).map(countText))),
        fact("All of it", finding.sizes.length > 1 && trail(inSpan(finding.sizes).map(bytesText))),
        fact(
            "Keeps alive",
            `${bytesText(retained)}, ${shareText(retained, finding.heapBytes)} of the heap${last}`,
        ),
        fact("Native", nativeBytes > 0 && native),
        fact(
            "Includes",
            ...finding.parts.flatMap((part, i) => [i > 0 && ", ", partText(part)]),
            finding.parts.length > 0 && last,
        ),
        fact(finding.confidence === "low" ? "No suspect" : "Evidence", sentence(finding.reason + all)),
    );
}

/** @param {Finding} finding */
function findingStory(finding) {
    const { pattern, detail, advice } = finding;
    return element(
        "div",
        "story",
        pattern !== "" && element("div", "pattern", `Looks like ${pattern}.`),
        ...[detail, advice].map((text) => text !== "" && element("div", "advice", ...breakable(text))),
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
        element("span", "type", ...breakable(method)),
        element("span", "count faint", plural(samples, "sample")),
    );
    const items = frames.map((frame) => element("li", "type", ...breakable(frame)));
    return foldable(key, "frames", false, summary, element("ol", "", ...items));
}

/**
 * @param {Finding} finding
 * @param {string} key
 * @param {string} zoom Where the map shows it, if anywhere.
 */
function findingEvidence(finding, key, zoom) {
    const { paths, sites, stacks, markdown } = finding;
    const [main, ...others] = paths;
    const mapLink = zoom !== "" && viewLink("link", { section: "map", zoom }, "Show on the map");
    return element(
        "div",
        "evidence",
        element(
            "div",
            "label spread",
            lastTitle("Path from the root"),
            element("span", "actions", mapLink, markdown !== "" && copyButton(markdown, "Copy this suspect")),
        ),
        drawPath(...main),
        others.length > 0 && element("div", "label", "Also held by"),
        ...others.map((other) => element("div", "", pathLine(...other))),
        sites.length > 0 && element("div", "label", "In the code"),
        sites.length > 0 && siteLines(finding),
        stacks.length > 0 && element("div", "label", "Sampled stacks"),
        ...stacks.map((site, i) => siteStack(site, `${key}site${i}`)),
    );
}

/**
 * @param {Finding} finding
 * @param {"suspects" | LesserList} list
 * @param {number} index
 */
function findingCard(finding, list, index) {
    const [name, row] = finding.type;
    const [key, isSuspect] = [list + index, list === "suspects"];
    const summary = element(
        "summary",
        "",
        isSuspect && element("span", "rank", String(index + 1)),
        finding.heading
            ? element("span", "qualified", element("span", "type", ...breakable(finding.heading)))
            : typeWithNamespace({ name: report.names[name], row }),
        element("span", "gist faint", list === "dropped" ? finding.reason : `held by ${finding.heldBy}`),
        element(
            "span",
            "weight",
            ...(isSuspect ? tag(`${finding.confidence} confidence`, `confidence ${finding.confidence}`) : []),
            " ",
            element("span", "amount", amountText(finding)),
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
 * A suspect in one line, which leads to its card.
 * @param {Finding} suspect
 * @param {number} index
 */
function suspectLine(suspect, index) {
    const reveal = () => {
        go({ section: "overview" }, "leave");
        const card = /** @type {HTMLDetailsElement} */ (document.querySelectorAll(".suspect-card")[index]);
        card.open = true;
        card.scrollIntoView();
        moveFocus(card.querySelector("summary"));
    };
    const reach = suspect.sizes.length > 1 ? `in ${suspect.processes} of ${report.judgedCount}` : "by age";
    const line = button(
        "",
        reveal,
        element("span", "rank", String(index + 1)),
        element("span", "type", findingName(suspect)),
        element("span", "gist faint", `held by ${suspect.heldBy}`),
        hasManyProcesses && element("span", "tag", reach),
        element("span", `tag ${suspect.confidence}`, suspect.confidence),
        element("span", "amount", amountText(suspect)),
    );
    return element("li", "", line);
}

/** The live heap's growth, and the tables that it is in. */
function accountNote() {
    const { heap, suspects, bounded, minor, unexplained } = report.account;
    const shares = Object.entries({ "in suspects": suspects, bounded, minor, unexplained })
        .filter(([, bytes]) => bytes !== 0)
        .map(([name, bytes]) => `${changeText(bytes)} ${name}`);
    const text = `Over all ${report.dumps.length} dumps the live heap changed by ${changeText(heap)}: ${shares.join(", ")}.`;
    return hasHistory && shares.length > 0 && element("p", "faint hint", text);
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
 * With no suspect and no other cause to look at, these start open.
 * @param {LesserList} list
 * @param {string} title
 * @param {number} count
 */
function lesserFindings(list, title, count) {
    const summary = element("summary", "", title, ...tag(countText(count)));
    const cards = element("div", "card", ...report[list].map((finding, i) => findingCard(finding, list, i)));
    const group = foldable(
        list,
        "lesser",
        report.suspectCount === 0 && report.causes.every((cause) => cause.isOfObjects),
        summary,
        cards,
        omissionNote(count, report[list]),
    );
    group.id = list;
    return count > 0 && group;
}

function drawSuspects() {
    const spanNote = `These were found over all ${report.dumps.length} dumps. Their growth is shown for ${spanText()}.`;
    byId("suspect-lines").hidden = report.suspects.length < 2;
    fill(byId("suspect-lines"), ...report.suspects.map(suspectLine));
    fill(
        byId("suspects"),
        !isWholeSpan() && element("p", "faint hint", spanNote),
        ...report.suspects.map((suspect, i) => findingCard(suspect, "suspects", i)),
        omissionNote(report.suspectCount, report.suspects),
        lesserFindings("bounded", "Growth that has a limit", report.boundedCount),
        lesserFindings("minor", "Minor growth", report.minorCount),
        lesserFindings("largest", lastTitle("Largest structures"), report.largest.length),
        lesserFindings("dropped", "Ignored or dropped", report.droppedCount),
        accountNote(),
        element("p", "faint hint", `${report.caveat} ${report.limits}`),
    );
}

export function showSuspects() {
    follow(SPAN_KEYS, drawSuspects);
}
