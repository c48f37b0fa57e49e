// Numbers and times, spelled as gcdump/base/units.c spells them for the terminal.

const UNITS = ["B", "KB", "MB", "GB", "TB", "PB", "EB"];
const GROUPED = new Intl.NumberFormat("en-US");

/** @param {number} count */
export function countText(count) {
    return GROUPED.format(count);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function plural(count, noun) {
    return `${countText(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * As C's printf has it, which rounds an exact half to the even digit.
 * @param {number} amount
 */
function oneDecimal(amount) {
    return (amount % 1 === 0.25 ? amount - 0.01 : amount).toFixed(1);
}

/** @param {number} bytes */
export function bytesText(bytes) {
    let unit = 0;
    for (; bytes >= 1023.95 && unit < UNITS.length - 1; unit++) bytes /= 1024;
    return `${unit === 0 ? Math.round(bytes) : oneDecimal(bytes)} ${UNITS[unit]}`;
}

/**
 * @param {number} change
 * @param {(size: number) => string} text
 */
export function changeText(change, text = bytesText) {
    return change === 0 ? "0" : (change > 0 ? "+" : "−") + text(Math.abs(change));
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function shareText(part, whole) {
    const fraction = whole > 0 ? part / whole : 0;
    return fraction > 0 && fraction < 0.0005 ? "<0.1%" : `${oneDecimal(100 * fraction)}%`;
}

/** @param {number} milliseconds */
export function durationText(milliseconds) {
    if (milliseconds < 1000) return `${milliseconds} ms`;
    if (milliseconds < 59950) return `${Number((milliseconds / 1000).toPrecision(3))} s`;
    const seconds = Math.round(milliseconds / 1000);
    const [amount, large, small] =
        seconds < 3600 ? [seconds, "min", "s"] : [Math.floor(seconds / 60), "h", "min"];
    return `${Math.floor(amount / 60)} ${large}${amount % 60 ? ` ${amount % 60} ${small}` : ""}`;
}

/**
 * In UTC, so that all who read one report see the same. Empty if the time is not known.
 * @param {number} unixMilliseconds
 */
export function timeText(unixMilliseconds) {
    const date = new Date(unixMilliseconds || NaN);
    return Number.isNaN(date.getTime()) ? "" : date.toISOString().replace(/T(.{8}).*/, " $1 UTC");
}

/** @param {(string | false)[]} parts Those that are empty are left out. */
export function dotted(parts) {
    return parts.filter(Boolean).join(" · ");
}

/** @param {string} text It gains a capital and a full stop, unless it is empty. */
export function sentence(text) {
    return text && `${text[0].toUpperCase()}${text.slice(1)}${text.endsWith(".") ? "" : "."}`;
}
