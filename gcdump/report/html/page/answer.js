// The answer, from all the dumps: why the memory grows, and what to change.

import { worstVerdict } from "./bar.js";
import { hasHistory, hasManyProcesses, report } from "./data.js";
import { byId, element, fill } from "./dom.js";
import { changeText, shareText } from "./format.js";
import { breakable } from "./names.js";
import { SPAN_KEYS, isWholeSpan } from "./span.js";
import { findingName, libraryText, siteLines } from "./suspects.js";
import { follow } from "./view.js";

/**
 * @import { Child } from "./dom.js"
 * @import { Cause, Finding } from "./data.js"
 */

/**
 * The first suspect leads, unless the growth is in a part of the memory that it does not explain.
 * @returns {{suspect?: Finding, cause?: Cause}}
 */
function whatLeads() {
    const [suspect] = report.suspects;
    const [cause] = hasHistory || hasManyProcesses ? report.causes : report.large;
    const bytes = hasHistory
        ? suspect?.growth + suspect?.nativeGrowth
        : suspect?.retained + suspect?.nativeBytes;
    return suspect && (!cause || cause.isOfObjects || 2 * bytes >= cause.bytes) ? { suspect } : { cause };
}

/**
 * @param {Finding} suspect
 * @returns {Child[]}
 */
function suspectHeadline(suspect) {
    const name = element("span", "leaking", ...breakable(findingName(suspect)));
    const dumps = suspect.sizes.length;
    if (hasManyProcesses && dumps === 1) return [name, " takes more memory in older processes"];
    if (dumps === 1)
        return [name, ` stands out: ${shareText(suspect.retained, suspect.heapBytes)} of the heap`];
    const verb = dumps > 2 ? "keeps growing" : "grew";
    if (hasManyProcesses) {
        const rate = suspect.rate && `, ${suspect.rate}`;
        return [name, ` ${verb} in ${suspect.processes} of ${report.judgedCount} processes${rate}`];
    }
    const amount = element("span", "amount", changeText(suspect.growth + suspect.nativeGrowth));
    return [name, ` ${verb}: `, amount, ` over ${dumps} dumps`];
}

/** @param {Cause} cause */
function causeHeadline({ finding }) {
    const [, lead = "", part = finding, amount = ""] =
        finding.match(/^(.*? is in )(.*?)( \(\+[^(]*\))?\.$/) ?? [];
    return [lead, element("span", "leaking", part), element("span", "amount", amount)];
}

function quietHeadline() {
    if (worstVerdict(report.dumps) === "incomplete") return "No suspect, but part of the heap is missing";
    const aged = report.differences.find(({ evidence }) => evidence === "age");
    if (aged) return `Older processes have more in ${aged.title}`;
    if (hasManyProcesses && report.judgedCount === 0) return "One dump of each process cannot show growth";
    if (hasManyProcesses) return `No suspect in ${report.judgedCount} of ${report.processCount} processes`;
    const count = report.process.find((row) => row.growing && !row.isBytes);
    if (count) return `No suspect, but growth: ${count.title}`;
    return hasHistory ? `No suspect in these ${report.dumps.length} dumps` : "No suspect stands out";
}

/**
 * Nothing, if there is no text.
 * @param {string} className
 * @param {...(string | false | undefined)} sentences
 */
function paragraph(className, ...sentences) {
    const text = sentences.filter(Boolean).join(" ");
    return text !== "" && element("p", className, ...breakable(text));
}

/**
 * Where the evidence gives no fix, it still says where to look.
 * @param {Finding} suspect
 */
function nextStep(suspect) {
    if (suspect.advice) return suspect.advice;
    if (suspect.library)
        return `They are in ${libraryText(suspect)}: see whether a later version lets go of them.`;
    return `Find out why ${suspect.heldBy.split(/[,;] /)[0]} keeps these objects.`;
}

/**
 * @param {Finding} suspect
 * @returns {[why: Child[], change: Child[]]}
 */
function suspectAnswer(suspect) {
    const { pattern, heldBy, state, rate, advice, sites } = suspect;
    const own = report.causes.find((cause) => cause.isOfObjects);
    const why = [
        paragraph("lead", pattern ? `Looks like ${pattern}.` : `Held by ${heldBy}.`),
        paragraph("", pattern && `Held by ${heldBy}.`, state),
        paragraph("", !hasManyProcesses && rate && `It gains ${rate}.`, own?.evidence, own?.risk),
    ];
    const change = [
        paragraph("lead", hasHistory || hasManyProcesses ? nextStep(suspect) : advice),
        sites.length > 0 && siteLines(suspect),
        !hasHistory &&
            !hasManyProcesses &&
            paragraph("", "Size alone shows no leak. Take two more dumps, with some work between them."),
    ];
    return [why, change];
}

/**
 * @param {Cause} cause
 * @returns {[why: Child[], change: Child[]]}
 */
function causeAnswer({ finding, evidence, sample, rate, risk, advice }) {
    const why = [
        paragraph("lead", evidence || finding),
        sample !== "" && element("p", "", "One of them starts: ", element("code", "value", sample)),
        paragraph("", rate && `It gains ${rate}.`, risk),
    ];
    return [why, [paragraph("lead", advice)]];
}

export function showAnswer() {
    const { suspect, cause } = whatLeads();
    const answer = suspect ? suspectAnswer(suspect) : cause && causeAnswer(cause);
    fill(
        byId("headline"),
        ...(suspect ? suspectHeadline(suspect) : cause ? causeHeadline(cause) : [quietHeadline()]),
    );
    const others = report.causes.filter((other) => other !== cause && !other.isOfObjects);
    const summary = [
        hasManyProcesses ? report.commonCause : !cause && !others.length && report.where,
        ...others.flatMap(({ finding, advice }) => [finding, advice]),
        report.verdict,
    ];
    byId("answer").hidden = !answer;
    follow(SPAN_KEYS, () => {
        const scope = isWholeSpan() ? "" : `, over all ${report.dumps.length} dumps`;
        const [why = [], change = []] = answer ?? [];
        const doubt = hasManyProcesses ? "Why it may grow" : "What takes the memory";
        const title = hasHistory ? `Why it grows${scope}` : doubt;
        fill(
            byId("answer"),
            element("div", "", element("div", "label", title), ...why, paragraph("outlook", report.outlook)),
            element("div", "", element("div", "label", "What to change"), ...change),
        );
        fill(
            byId("summary"),
            !isWholeSpan() && `Over all ${report.dumps.length} dumps: `,
            ...breakable(summary.filter(Boolean).join(" ")),
        );
    });
}
