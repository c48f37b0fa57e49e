// The zoomable map of the dominator tree, for the mouse and the keyboard.

import { Flag, lastDump, report } from "./data.js";
import { button, byId, drawToWidth, element, fill } from "./dom.js";
import { bytesText, dotted, plural, shareText } from "./format.js";
import { blockLabel, layOut, readBlocks } from "./map_layout.js";
import { shortRoot, typeWithNamespace } from "./names.js";

/** @import { Block, Cell } from "./map_layout.js" */

const LEVEL_HEIGHT = 30;
const FEWEST_LEVELS = 4;
const NARROWEST_LABELLED = 30;
const NARROWEST_WITH_SIZE = 150;

/** @param {Block} block */
function blockFigures(block) {
    const retained = `retains ${bytesText(block.retained)}, ${shareText(block.retained, lastDump.bytes)} of the heap`;
    if (!block.raw || block.kind === "root") return retained;
    const [, , , count, bytes, , flags, heldBy] = block.raw;
    return dotted([
        `${plural(count, "object")} of ${bytesText(bytes)}${flags & Flag.chain ? ", linked to one another" : ""}`,
        retained,
        heldBy !== undefined &&
            `${count > 1 ? "the largest is " : ""}held by ${shortRoot(report.names[heldBy])}`,
    ]);
}

class HeapMap {
    constructor() {
        this.area = byId("map-cells");
        this.tip = byId("map-tip");
        /** @type {Block[]} The blocks from the top down to the one that fills the map. */
        this.trail = [readBlocks()];
        /** @type {Cell[]} In the order of the area's children. */
        this.cells = [];
        this.selected = 0;
        this.levels = FEWEST_LEVELS;
        this.area.addEventListener("click", (event) => this.activate(this.indexAt(event)));
        this.area.addEventListener("keydown", (event) => this.press(event));
        this.area.addEventListener("pointermove", (event) => this.hover(event));
        this.area.addEventListener("pointerleave", () => (this.tip.hidden = true));
    }

    /** @param {Event} event */
    indexAt(event) {
        const item = /** @type {Element} */ (event.target).closest(".cell");
        return item ? [...this.area.children].indexOf(item) : -1;
    }

    /** @param {Cell} cell */
    item({ block, level, left, width }, pixels = 0) {
        const item = element("div", `cell ${block.kind}`);
        const label = blockLabel(block);
        if (width * pixels >= NARROWEST_LABELLED) item.append(element("span", "", label));
        if (width * pixels >= NARROWEST_WITH_SIZE)
            item.append(element("span", "size", bytesText(block.retained)));
        Object.assign(item, { role: "treeitem", tabIndex: -1, ariaLevel: String(level + 1) });
        item.ariaLabel = `${label}, ${bytesText(block.retained)}`;
        item.style.left = `min(${100 * left}%, 100% - 4px)`;
        item.style.width = `${100 * width}%`;
        item.style.top = `${level * LEVEL_HEIGHT}px`;
        return item;
    }

    draw() {
        const pixels = this.area.clientWidth;
        const last = this.trail.length - 1;
        this.cells = layOut(this.trail[last], pixels);
        // The map never shrinks, so that the page does not move under the pointer.
        this.levels = this.cells.reduce((most, cell) => Math.max(most, cell.level + 1), this.levels);
        this.area.style.height = `${this.levels * LEVEL_HEIGHT}px`;
        this.tip.hidden = true;
        fill(this.area, ...this.cells.map((cell) => this.item(cell, pixels)));
        const crumb = (/** @type {Block} */ block, /** @type {number} */ depth) =>
            depth === last
                ? element("span", "", blockLabel(block))
                : button("link", () => this.zoomOutTo(depth), blockLabel(block));
        fill(byId("map-trail"), ...this.trail.map(crumb));
        byId("map-trail").scrollLeft = byId("map-trail").scrollWidth;
        this.select(0);
    }

    /** @param {number} index */
    select(index) {
        const items = /** @type {HTMLCollectionOf<HTMLElement>} */ (this.area.children);
        if (items[this.selected]) Object.assign(items[this.selected], { tabIndex: -1, ariaSelected: null });
        Object.assign(items[index], { tabIndex: 0, ariaSelected: "true" });
        this.selected = index;
        const { block } = this.cells[index];
        const isType = block.raw && block.kind !== "root";
        const name = isType
            ? typeWithNamespace({ name: block.name, row: block.raw?.[1] ?? 0 })
            : element("strong", "", block.name);
        fill(byId("map-selection"), name, element("span", "faint", blockFigures(block)));
        return items[index];
    }

    /** @param {number} depth */
    zoomOutTo(depth) {
        if (depth < 0) return;
        const cameFrom = this.trail[depth + 1];
        this.trail.length = depth + 1;
        this.draw();
        const index = this.cells.findIndex((cell) => cell.level === 1 && cell.block.raw === cameFrom.raw);
        this.select(Math.max(0, index)).focus({ preventScroll: true });
    }

    /** @param {number} index */
    activate(index) {
        if (index === 0) this.zoomOutTo(this.trail.length - 2);
        if (index <= 0) return;
        const blocks = [];
        for (let cell = this.cells[index]; cell.above; cell = cell.above) blocks.unshift(cell.block);
        this.trail.push(...blocks);
        this.draw();
        this.select(0).focus({ preventScroll: true });
    }

    /** @param {KeyboardEvent} event */
    press(event) {
        const cell = this.cells[this.selected];
        const level = this.cells.filter((other) => other.level === cell.level);
        const move = (/** @type {Cell | undefined} */ target) =>
            target && this.select(this.cells.indexOf(target)).focus();
        const zoomOut = () => this.zoomOutTo(this.trail.length - 2);
        /** @type {Record<string, () => void>} */
        const actions = {
            ArrowLeft: () => move(level[level.indexOf(cell) - 1]),
            ArrowRight: () => move(level[level.indexOf(cell) + 1]),
            ArrowUp: () => (cell.above ? move(cell.above) : zoomOut()),
            ArrowDown: () => move(this.cells.find((other) => other.above === cell)),
            Enter: () => this.activate(this.selected),
            " ": () => this.activate(this.selected),
            Escape: zoomOut,
            Backspace: zoomOut,
            Home: () => (this.trail.length > 1 ? this.zoomOutTo(0) : move(this.cells[0])),
        };
        if (!actions[event.key] || event.altKey || event.ctrlKey || event.metaKey) return;
        event.preventDefault();
        actions[event.key]();
    }

    /** @param {PointerEvent} event */
    hover(event) {
        const cell = this.cells[this.indexAt(event)];
        this.tip.hidden = !cell || event.pointerType === "touch";
        if (this.tip.hidden) return;
        fill(
            this.tip,
            element("div", "type", cell.block.name),
            element("div", "faint", blockFigures(cell.block)),
        );
        const frame = byId("map-card").getBoundingClientRect();
        const left = Math.min(event.clientX - frame.left + 12, frame.width - this.tip.offsetWidth);
        this.tip.style.translate = `${Math.max(0, left)}px ${event.clientY - frame.top + 18}px`;
    }
}

export function showMap() {
    const map = new HeapMap();
    drawToWidth(map.area, () => map.draw());
}
