// Numbers and times as people read them. A kilobyte is 1,024 bytes, as in the terminal.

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

/** @param {number} bytes */
export function bytesText(bytes) {
    let unit = 0;
    for (; bytes >= 1023.95 && unit < UNITS.length - 1; unit++) bytes /= 1024;
    return `${bytes.toFixed(unit === 0 ? 0 : 1)} ${UNITS[unit]}`;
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
    const percent = whole > 0 ? (100 * part) / whole : 0;
    if (percent > 0 && percent < 0.1) return "<0.1%";
    if (percent > 99.9 && percent < 100) return ">99.9%";
    return `${percent.toFixed(percent % 100 === 0 || (percent >= 10 && percent < 99) ? 0 : 1)}%`;
}

/** @param {number} milliseconds */
export function durationText(milliseconds) {
    const seconds = Math.round(milliseconds / 1000);
    if (seconds < 120) return `${seconds} s`;
    return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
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
