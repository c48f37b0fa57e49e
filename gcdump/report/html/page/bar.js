// The bar that stays in view: the sections, how far to trust the dumps, which are compared, and the theme.

import { report } from "./data.js";
import { byId, element, fill } from "./dom.js";
import { SPAN_KEYS, isWholeSpan, spanText } from "./span.js";
import { follow, viewLink } from "./view.js";

/** @import { Dump } from "./data.js" */

const THEME_KEY = "gcdump-theme";
const VERDICTS = {
    incomplete: { level: "bad", word: "Incomplete" },
    unknown: { level: "unsure", word: "Unverified" },
    complete: { level: "good", word: "Complete" },
};

/** @param {Dump[]} dumps */
export function worstVerdict(dumps) {
    const has = (/** @type {string} */ verdict) => dumps.some((dump) => dump.verdict === verdict);
    return has("incomplete") ? "incomplete" : has("unknown") ? "unknown" : "complete";
}

/** @param {Dump[]} dumps */
export function verdictLabel(dumps) {
    const { level, word } = VERDICTS[worstVerdict(dumps)];
    return element("span", `verdict ${level}`, word);
}

/** Leads to the reasons, at the top of the page. */
export function verdictChip() {
    const { level, word } = VERDICTS[worstVerdict(report.dumps)];
    return viewLink(`chip ${level}`, { section: "overview", type: "" }, word);
}

function valuesChip() {
    const chip = element("span", "chip unsure values", "Holds values");
    chip.title = "The report quotes the contents of some objects. Mind whom you send it to.";
    return chip;
}

function spanChip() {
    const chip = viewLink("chip span", { from: "", to: "" }, `${spanText()} ×`);
    chip.title = "Compare the first dump with the last again";
    return chip;
}

/**
 * A browser may refuse storage to a file. The theme then lasts as long as the page.
 * @param {(storage: Storage) => unknown} use
 */
function withStorage(use) {
    try {
        use(localStorage);
    } catch (error) {
        if (!(error instanceof DOMException)) throw error;
    }
}

/** Switching back to the system's theme follows the system again. */
function offerThemes() {
    const { style } = document.documentElement;
    withStorage((storage) => (style.colorScheme = storage.getItem(THEME_KEY) ?? ""));
    byId("theme").addEventListener("click", () => {
        const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
        style.colorScheme = style.colorScheme === other ? "" : other;
        withStorage((storage) => storage.setItem(THEME_KEY, style.colorScheme));
    });
}

/** Call it once the sections that have something to show are no longer hidden. */
export function showBar() {
    const sections = /** @type {NodeListOf<HTMLElement>} */ (
        document.querySelectorAll("main > section:not([hidden])")
    );
    const links = [...sections].map(({ id, dataset }) => viewLink("", { section: id }, dataset.title ?? id));
    fill(byId("sections"), ...links);
    follow(SPAN_KEYS, () =>
        fill(byId("chips"), !isWholeSpan() && spanChip(), report.hasValues && valuesChip(), verdictChip()),
    );
    offerThemes();
}
