// What the reader has chosen, kept in the address as #section?key=value, so that Back, Forward, a reload and
// a pasted link all show the same. A control never draws: it calls go(), and those who follow the key draw.
// The scroll and what was unfolded are not worth a link, and go in the history's entry instead.

import { element } from "./dom.js";

/**
 * @typedef {"section" | "search" | "exact" | "sort" | "typeSort" | "pathSort" | "asyncSort" | "stringSort"
 *     | "processSort" | "parts" | "type" | "zoom" | "from" | "to"} ViewKey
 * @typedef {Partial<Record<ViewKey, string>>} View An empty value is the default. Any may be nonsense.
 * @typedef {(isReturn: boolean) => void} Follower `isReturn` is true unless go() made the change.
 */

// Browsers refuse a page that rewrites its history many times a second.
const SAVE_DELAY_MS = 120;

/** @type {View} */
export let view = {};
/** @type {Record<string, number>} */
let remembered = {};
let saveTimer = 0;
/** @type {{keys: ViewKey[], draw: Follower}[]} */
const followers = [];
/** @type {WeakMap<Element, View>} */
const linkChanges = new WeakMap();

/** @returns {View} */
function readAddress() {
    const [section, ...query] = location.hash.slice(1).split("?");
    return { ...Object.fromEntries(new URLSearchParams(query.join("?"))), section };
}

/** @param {View} changes */
function addressWith(changes) {
    const { section = "", ...rest } = { ...view, ...changes };
    const query = String(new URLSearchParams(Object.entries(rest).filter(([, value]) => value)));
    return `#${section}${query && "?"}${query}`;
}

function saveEntry() {
    clearTimeout(saveTimer);
    history.replaceState({ ...remembered, scroll: scrollY }, "");
}

function saveEntrySoon() {
    clearTimeout(saveTimer);
    saveTimer = setTimeout(saveEntry, SAVE_DELAY_MS);
}

/**
 * Keeps a number with this entry of the history, and with those made from it.
 * @param {string} key
 * @param {number} value
 * @param {"now" | "soon"} when "soon" is for what changes many times a second.
 */
export function remember(key, value, when = "now") {
    remembered[key] = value;
    if (when === "now") saveEntry();
    else saveEntrySoon();
}

/**
 * @param {string} key
 * @returns {number | undefined}
 */
export function recall(key) {
    return remembered[key];
}

/**
 * A link's changes, and the section that it stands in unless it leads to another.
 * @param {Element} link
 * @returns {View}
 */
function changesOf(link) {
    return { section: link.closest("main > section")?.id ?? view.section, ...linkChanges.get(link) };
}

/** @param {boolean} isReturn */
function drawView(isReturn) {
    const before = view;
    view = readAddress();
    for (const { keys, draw } of followers)
        if (isReturn || keys.some((key) => view[key] !== before[key])) draw(isReturn);
    for (const link of document.links) if (linkChanges.has(link)) link.href = addressWith(changesOf(link));
}

function scrollToSection() {
    const section = view.section ? document.getElementById(view.section) : null;
    if (section?.previousElementSibling?.matches("section")) section.scrollIntoView();
    else scrollTo(0, 0);
}

/**
 * So that the next Tab goes on from there, and a screen reader follows.
 * @param {HTMLElement | null | undefined} target
 */
export function moveFocus(target) {
    if (target && target.tabIndex < 0) target.tabIndex = -1;
    target?.focus({ preventScroll: true });
}

/**
 * @param {View} changes
 * @param {"push" | "replace" | "leave"} how "leave" comes before a scroll, so that Back returns to this place
 *     even if the address stays the same.
 */
export function go(changes, how = "push") {
    const address = addressWith(changes);
    if (how !== "leave" && address === addressWith({})) return;
    if (how !== "replace") saveEntry();
    history[how === "replace" ? "replaceState" : "pushState"](
        { ...remembered, scroll: scrollY },
        "",
        address,
    );
    drawView(false);
}

/**
 * Draws whenever one of the keys changes, and on every arrival at an entry of the history.
 * @param {ViewKey[]} keys
 * @param {Follower} draw
 */
export function follow(keys, draw) {
    followers.push({ keys, draw });
}

/**
 * A link to the present view with some changes. One that names a section scrolls to it.
 * @param {string} className
 * @param {View} changes
 * @param {...import("./dom.js").Child} children
 */
export function viewLink(className, changes, ...children) {
    const link = element("a", className, ...children);
    link.href = addressWith(changes);
    linkChanges.set(link, changes);
    link.addEventListener("click", (event) => {
        if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
        event.preventDefault();
        go(changesOf(link), changes.section ? "leave" : "push");
        if (!changes.section) return;
        scrollToSection();
        moveFocus(document.getElementById(changes.section)?.querySelector("h1, h2"));
    });
    return link;
}

/**
 * A part that folds, and is found again as it was left.
 * @param {string} key
 * @param {string} className
 * @param {boolean} startsOpen
 * @param {...import("./dom.js").Child} children A summary first.
 */
export function foldable(key, className, startsOpen, ...children) {
    const details = element("details", className, ...children);
    const wasOpen = () => Boolean(recall(key) ?? startsOpen);
    details.open = wasOpen();
    details.addEventListener("toggle", () => {
        if (details.isConnected && details.open !== wasOpen()) remember(key, Number(details.open));
    });
    return details;
}

function arrive() {
    clearTimeout(saveTimer);
    const entry = history.state;
    remembered = { ...entry };
    drawView(true);
    if (entry) scrollTo(0, entry.scroll);
    else scrollToSection();
}

/** Call it once, when all follow. */
export function startViews() {
    history.scrollRestoration = "manual";
    addEventListener("popstate", arrive);
    addEventListener("scroll", saveEntrySoon);
    arrive();
}
