// The foot of the page: what was folded to keep the report small.

import { hasManyProcesses, lastDump, report, types } from "./data.js";
import { byId, element, fill } from "./dom.js";
import { bytesText, countText, plural, shareText } from "./format.js";

function foldedTypesNote() {
    const omitted = report.typeCount - types.length;
    const bytes = lastDump.bytes - types.reduce((sum, type) => sum + type.bytes, 0);
    if (omitted === 0) return `All ${plural(report.typeCount, "type")} are listed.`;
    return (
        `The largest ${countText(types.length)} of ${plural(report.typeCount, "type")} are listed. The other ` +
        `${countText(omitted)} take ${bytesText(bytes)}, ${shareText(bytes, lastDump.bytes)} of the heap; "gcdump report --all" has them.`
    );
}

export function showNotes() {
    const notes = [
        foldedTypesNote(),
        `The map holds the ${plural(report.tree.length, "largest group")}, and hatches the room of any others; "gcdump tree" goes further.`,
        report.pathChangeCount > report.pathChanges.length &&
            `The largest ${countText(report.pathChanges.length)} of ${plural(report.pathChangeCount, "change")} by path are listed. None of the rest exceeds ${bytesText(report.unlistedChange)}; "gcdump diff" has them.`,
        report.stackCount > report.stacks.length &&
            `The largest ${report.stacks.length} of ${plural(report.stackCount, "async stack")} are listed; "gcdump async" has the rest.`,
        report.strings.duplicated > report.strings.rows.length &&
            `The largest ${report.strings.rows.length} of ${plural(report.strings.duplicated, "duplicated string")} are listed; "gcdump strings" has more.`,
        hasManyProcesses &&
            report.processCount > report.processes.length &&
            `The first ${countText(report.processes.length)} of ${countText(report.processCount)} processes are listed; "gcdump leaks --all" has the rest.`,
        report.shortenedNames > 0 && `Shortened for length: ${plural(report.shortenedNames, "name")}.`,
    ];
    fill(
        byId("notes"),
        element("div", "label", "What was folded"),
        element("ul", "", ...notes.map((note) => note && element("li", "", note))),
        element(
            "p",
            "",
            `Made by gcdump ${report.version}. `,
            report.hasValues
                ? "The report holds the contents of some objects, because a dump does."
                : "The report holds names and sizes, but no object's contents.",
            hasManyProcesses && " It names hosts, to tell the processes apart.",
        ),
    );
}
