// The top of the page: what it is of, how far to trust it, and the main figures.

import { verdictLabel, worstVerdict } from "./bar.js";
import { sparkline } from "./charts.js";
import { copyButton } from "./copy.js";
import { dumpName, hasHistory, hasManyProcesses, lastDump, report } from "./data.js";
import { byId, element, fill, meter } from "./dom.js";
import {
    bytesText,
    changeText,
    countText,
    dotted,
    durationText,
    plural,
    sentence,
    shareText,
    timeText,
} from "./format.js";
import { SPAN_KEYS, chosenSpan, isWholeSpan, spanTitle, withinSpan } from "./span.js";
import { follow } from "./view.js";

/**
 * @import { Child } from "./dom.js"
 * @import { Dump } from "./data.js"
 */

const MOST_WARNINGS = 3;
const NOTABLE_UNREACHED_SHARE = 0.05;

/** The options that may have hidden a suspect, as they were typed. */
function hidingOptions() {
    const options = report.ignored.map((text) => `--ignore "${text}"`);
    if (report.minSize > 0) options.push(`--min-size ${bytesText(report.minSize).replace(" ", "")}`);
    return options.join(" ");
}

/**
 * @param {string} title
 * @param {Child} figure
 * @param {...Child} rest
 */
function tile(title, figure, ...rest) {
    return element(
        "div",
        "card tile",
        element("div", "label", title),
        element("div", "figure", figure),
        ...rest,
    );
}

/** @param {string} text */
function caption(text) {
    return element("div", "faint", text);
}

function verdictTile() {
    const damaged = report.dumps.filter((dump) => dump.verdict === "incomplete").length;
    const captions = {
        incomplete: hasHistory ? `Parts are missing from ${damaged} of them` : "Parts of it are missing",
        unknown: "Cannot tell if events were lost",
        complete: "Nothing was lost on the way",
    };
    const title = hasHistory ? `${report.dumps.length} dumps` : "Dump";
    return tile(title, verdictLabel(report.dumps), caption(captions[worstVerdict(report.dumps)]));
}

/** @param {string} title Of a figure of the later of the two chosen dumps. */
function endTitle(title) {
    return isWholeSpan() ? title : `${title}, dump ${chosenSpan().to + 1}`;
}

/** @param {Dump} dump */
function memoryTile({ bytes, rss, memoryLimit }) {
    if (!rss) return tile(endTitle("Live heap"), bytesText(bytes), caption("RSS was not recorded"));
    const share = element("span", "beside", `${shareText(bytes, rss)} of ${bytesText(rss)} RSS`);
    const limit = memoryLimit > 0 && caption(`The limit is ${bytesText(memoryLimit)}`);
    return tile(
        endTitle("Live heap"),
        element("span", "", bytesText(bytes), " ", share),
        meter(bytes / rss, "thick"),
        limit,
    );
}

/** @param {Dump} dump */
function objectsTile({ objects, references }) {
    return tile(endTitle("Objects"), countText(objects), caption(plural(references, "reference")));
}

function growthTile() {
    const dumps = withinSpan(report.dumps);
    const [first, last] = [dumps[0], dumps[dumps.length - 1]];
    const elapsed = first.time && last.time > first.time ? `in ${durationText(last.time - first.time)}` : "";
    const trend = sparkline(dumps.map((dump) => dump.bytes));
    const figure = element("span", "spread", changeText(last.bytes - first.bytes), trend);
    const start = element(
        "div",
        "faint",
        `from ${bytesText(first.bytes)} `,
        element("span", "amount", elapsed),
    );
    return tile(spanTitle("Heap growth"), figure, start);
}

/**
 * @param {"bad" | "unsure"} level
 * @param {string} lead
 * @param {string} text
 */
function banner(level, lead, text) {
    return element("p", `banner ${level}`, element("strong", "", lead), " ", text);
}

/** @param {Dump} dump */
function incompleteBanner(dump) {
    const text = `${sentence(dump.reason)} Sizes may be too low, and paths wrong. ${sentence(dump.advice)}`;
    return banner("bad", `${dumpName(dump)} is incomplete.`, text);
}

/** Whatever would make a reader misjudge the figures. */
function cautions() {
    const { bytes, unnamedTypes } = lastDump;
    const times = report.dumps.map((dump) => dump.time).filter(Boolean);
    const unreached = report.unreachedBytes;
    /** @type {[applies: boolean, lead: string, text: string][]} */
    const all = [
        [report.outOfMemory !== "", "The GC ran out of memory.", sentence(report.outOfMemory)],
        [
            report.lacksApplication,
            "--app matches no module or namespace.",
            "No code counts as the application's.",
        ],
        [report.remark !== "", "About the last dump:", sentence(report.remark)],
        [
            hidingOptions() !== "",
            "Some growth may be hidden.",
            `The report was made with ${hidingOptions()}.`,
        ],
        [
            hasHistory && times.length < report.dumps.length,
            "Not every dump records its time.",
            "Growth is measured in the order given.",
        ],
        [
            times.some((time, i) => time < times[i - 1]),
            "The dumps are not in order of time.",
            "Growth is measured in the order given.",
        ],
        [
            report.othersIncomplete > 0,
            `Incomplete dumps in ${report.othersIncomplete} of the other processes.`,
            "A suspect may be in more of them than it says.",
        ],
        [
            report.dumps.some((dump) => dump.sampled),
            "Sampled.",
            "Only some objects were recorded, so counts and sizes are estimates.",
        ],
        [
            unnamedTypes > 0,
            `No name for ${plural(unnamedTypes, "type")}.`,
            "Give an earlier dump of the process with --names-from.",
        ],
        [
            unreached > NOTABLE_UNREACHED_SHARE * bytes,
            `No root reaches ${bytesText(unreached)}, ${shareText(unreached, bytes)} of the heap.`,
            "The dump cannot say what holds it.",
        ],
    ];
    return all.filter(([applies]) => applies).map(([, lead, text]) => banner("unsure", lead, text));
}

export function showOverview() {
    const [process, runtime, file] = [lastDump.process, lastDump.runtime, lastDump.file].map(
        (name) => report.names[name],
    );
    const incomplete = report.dumps.filter((dump) => dump.verdict === "incomplete");
    document.title = `${process || file} · heap report`;
    fill(
        byId("subject"),
        dotted([
            process,
            hasManyProcesses &&
                `${countText(report.processCount)} processes, of which ${report.processes[0].name} is shown`,
            !hasManyProcesses && lastDump.pid > 0 && `pid ${lastDump.pid}`,
            runtime,
            timeText(lastDump.time),
            dumpName(lastDump),
            lastDump.method !== "" && `method: ${lastDump.method}`,
        ]),
    );
    byId("masthead").append(copyButton(report.markdown, "Copy as Markdown"));
    fill(byId("warnings"), ...incomplete.slice(-MOST_WARNINGS).map(incompleteBanner), ...cautions());
    follow(SPAN_KEYS, () => {
        const dump = report.dumps[chosenSpan().to];
        fill(byId("tiles"), verdictTile(), memoryTile(dump), objectsTile(dump), hasHistory && growthTile());
    });
}
