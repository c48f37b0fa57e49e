// Line charts of figures over the dumps.

import { shape } from "./dom.js";
import { bytesText, changeText } from "./format.js";

/** @typedef {{label: string, className: string, values: number[]}} Series */

const CHART = { height: 260, top: 12, right: 14, bottom: 30, left: 76, labelWidth: 150, mostDots: 40 };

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
 * @param {string[]} labels
 * @param {(index: number) => number} x
 */
function dumpLabels(labels, x) {
    const last = labels.length - 1;
    const room = 1.5 * CHART.labelWidth;
    const stride = Math.ceil(room / (x(1) - x(0)));
    return labels.flatMap((label, i) => {
        if (i !== 0 && i !== last && (i % stride !== 0 || x(last) - x(i) < room)) return [];
        const anchor = i === 0 ? "start" : i === last ? "end" : "middle";
        const fitting = Math.max(4, Math.floor(Math.min(CHART.labelWidth, (x(last) - x(0)) / 2) / 7));
        const text = label.length > fitting ? `…${label.slice(1 - fitting)}` : label;
        return [shape("text", { x: x(i), y: CHART.height - 8, "text-anchor": anchor }, text)];
    });
}

/**
 * @param {Series[]} lines Changes in bytes, with a value for each label.
 * @param {string[]} labels Two at least.
 * @param {number} width
 */
export function changeChart(lines, labels, width) {
    const values = lines.flatMap((line) => line.values);
    const ticks = ticksOver(Math.min(0, ...values), Math.max(0, ...values));
    const [low, high] = [ticks[0].bytes, ticks[ticks.length - 1].bytes];
    const { height, top, right, bottom, left } = CHART;
    const x = (/** @type {number} */ i) => left + (i * (width - left - right)) / (labels.length - 1);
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
        shape("text", { x: left - 8, y: y(bytes) + 4, "text-anchor": "end" }, label),
    ]);
    const drawn = lines.map((line) => {
        const dots = line.values.map((value, i) => {
            const title = shape("title", {}, `${line.label}: ${changeText(value)} in ${labels[i]}`);
            return shape(
                "circle",
                { cx: x(i), cy: y(value), r: labels.length > CHART.mostDots ? 1.5 : 3.5 },
                title,
            );
        });
        const points = line.values.map((value, i) => `${x(i)},${y(value)}`).join(" ");
        return shape("g", { class: `series ${line.className}` }, shape("polyline", { points }), ...dots);
    });
    const description = "Change in bytes over the dumps";
    const attributes = { class: "chart", width, height, role: "img", "aria-label": description };
    return shape("svg", attributes, ...grid, ...dumpLabels(labels, x), ...drawn.reverse());
}
