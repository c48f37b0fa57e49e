// Charts of figures over the dumps.

import { shape } from "./dom.js";
import { bytesText, changeText } from "./format.js";

/** @typedef {{label: string, className: string, values: number[]}} Series */

const CHART = {
    height: 260,
    top: 12,
    right: 14,
    bottom: 30,
    left: 76,
    labelWidth: 150,
    letterWidth: 7.5,
    mostDots: 40,
    widestColumn: 72,
};

/**
 * A small chart without axes, drawn from zero so that a slight change looks slight.
 * @param {number[]} values
 */
export function sparkline(values) {
    const [width, height, margin] = [84, 24, 3];
    const highest = Math.max(...values, 1);
    const points = values.map((value, i) => [
        margin + (i * (width - 2 * margin)) / (values.length - 1),
        height - margin - (value * (height - 2 * margin)) / highest,
    ]);
    const [lastX, lastY] = points[points.length - 1];
    const floor = `${lastX},${height - margin} ${margin},${height - margin}`;
    return shape(
        "svg",
        { class: "sparkline", width, height, "aria-hidden": "true" },
        shape("polygon", { points: `${points.join(" ")} ${floor}` }),
        shape("polyline", { points: points.join(" ") }),
        shape("circle", { cx: lastX, cy: lastY, r: 2.5 }),
    );
}

/**
 * Round numbers of bytes that span the range, all spelled in one unit.
 * @param {number} lowest
 * @param {number} highest
 */
function ticksOver(lowest, highest) {
    const range = Math.max(10, highest - lowest);
    const unit = 1024 ** Math.floor(Math.log2(range) / 10);
    const unitName = bytesText(unit).split(" ")[1];
    const step = [0.25, 0.5, 1, 2, 5, 10, 20, 50, 100].find((size) => 5 * size * unit >= range) ?? 200;
    const first = Math.floor(lowest / unit / step);
    const count = Math.max(2, Math.ceil(highest / unit / step) - first + 1);
    return Array.from({ length: count }, (_, i) => ({
        bytes: (first + i) * step * unit,
        label: changeText((first + i) * step, (size) => `${size} ${unitName}`),
    }));
}

/**
 * As many as fit, and always the first and the last.
 * @param {string[]} labels
 * @param {(index: number) => number} x
 * @param {number} width
 */
function dumpLabels(labels, x, width) {
    const last = labels.length - 1;
    const widest = Math.min(CHART.labelWidth, last > 0 ? (x(last) - x(0)) / 2 : Infinity);
    const fitting = Math.max(4, Math.floor(widest / CHART.letterWidth));
    const texts = labels.map((label) => (label.length > fitting ? `…${label.slice(1 - fitting)}` : label));
    const textWidth = CHART.letterWidth * Math.max(...texts.map((text) => text.length));
    const centre = (/** @type {number} */ i) => Math.min(x(i), width - textWidth / 2);
    const stride = Math.ceil((1.2 * textWidth) / (x(1) - x(0)));
    return texts.flatMap((text, i) => {
        const fits = i % stride === 0 && centre(last) - x(i) >= 1.2 * textWidth;
        if (i !== 0 && i !== last && !fits) return [];
        return [shape("text", { x: centre(i), y: CHART.height - 8, "text-anchor": "middle" }, text)];
    });
}

/**
 * The grid for a range of bytes, and the height at which any number of them stands.
 * @param {number[]} values
 * @param {number} width
 * @param {(label: string) => string} spell
 */
function byteAxis(values, width, spell) {
    const ticks = ticksOver(Math.min(0, ...values), Math.max(0, ...values));
    const [low, high] = [ticks[0].bytes, ticks[ticks.length - 1].bytes];
    const { height, top, right, bottom, left } = CHART;
    const y = (/** @type {number} */ bytes) =>
        top + ((high - bytes) * (height - top - bottom)) / (high - low);
    const grid = ticks.flatMap(({ bytes, label }) => [
        shape("line", {
            class: bytes ? "" : "zero",
            x1: left,
            x2: width - right,
            y1: y(bytes),
            y2: y(bytes),
        }),
        shape("text", { x: left - 8, y: y(bytes) + 4, "text-anchor": "end" }, spell(label)),
    ]);
    return { grid, y };
}

/**
 * @param {string} description
 * @param {number} width
 * @param {Element[]} shapes
 */
function chartOf(description, width, shapes) {
    const attributes = {
        class: "chart",
        width,
        height: CHART.height,
        role: "img",
        "aria-label": description,
    };
    return shape("svg", attributes, ...shapes);
}

/**
 * @param {Series[]} lines Changes in bytes, with a value for each label.
 * @param {string[]} labels Two at least.
 * @param {number} width
 */
export function changeChart(lines, labels, width) {
    const values = lines.flatMap((line) => line.values);
    const { grid, y } = byteAxis(values, width, (label) => label);
    const x = (/** @type {number} */ i) =>
        CHART.left + (i * (width - CHART.left - CHART.right)) / (labels.length - 1);
    const drawn = lines.map((line) => {
        const dots = line.values.map((value, i) => {
            const title = shape("title", {}, `${line.label}: ${changeText(value)} in ${labels[i]}`);
            const r = labels.length > CHART.mostDots ? 1.5 : 3.5;
            return shape("circle", { cx: x(i), cy: y(value), r }, title);
        });
        const points = line.values.map((value, i) => `${x(i)},${y(value)}`).join(" ");
        return shape("g", { class: `series ${line.className}` }, shape("polyline", { points }), ...dots);
    });
    return chartOf("Change in bytes over the dumps", width, [
        ...grid,
        ...dumpLabels(labels, x, width),
        ...drawn.reverse(),
    ]);
}

/**
 * A column for each label.
 * @param {Series[]} layers Sizes in bytes, from the bottom up.
 * @param {string[]} labels
 * @param {number} width
 */
export function stackedChart(layers, labels, width) {
    const heightBelow = (/** @type {number} */ layer, /** @type {number} */ i) =>
        layers.slice(0, layer).reduce((sum, { values }) => sum + values[i], 0);
    const totals = labels.map((_, i) => heightBelow(layers.length, i));
    const { grid, y } = byteAxis(totals, width, (label) => label.replace("+", ""));
    const pitch = (width - CHART.left - CHART.right) / labels.length;
    const thickness = Math.min(CHART.widestColumn, 0.75 * pitch);
    const x = (/** @type {number} */ i) => CHART.left + (i + 0.5) * pitch;
    const blocks = layers.flatMap(({ label, className, values }, layer) =>
        values.map((value, i) => {
            const top = y(heightBelow(layer + 1, i));
            const box = { x: x(i) - thickness / 2, y: top, width: thickness, height: y(0) - y(value) };
            const title = shape("title", {}, `${label}: ${bytesText(value)} in ${labels[i]}`);
            return shape("rect", { class: className, ...box }, title);
        }),
    );
    return chartOf("The process's memory in each dump", width, [
        ...grid,
        ...dumpLabels(labels, x, width),
        ...blocks,
    ]);
}
