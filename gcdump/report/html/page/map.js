// The zoomable map of the dominator tree, for the mouse and the keyboard.

import { Flag, lastDump, report } from "./data.js";
import { byId, element, fill, redrawToWidth } from "./dom.js";
import { bytesText, dotted, plural, shareText } from "./format.js";
import { blockLabel, layOut, topBlock, trailTo, zoomOf } from "./map_layout.js";
import { typeWithNamespace } from "./names.js";
import { follow, go, recall, remember, view, viewLink } from "./view.js";

/** @import { Block, Cell } from "./map_layout.js" */

const LEVEL_HEIGHT = 30;
const FEWEST_LEVELS = 4;
const NARROWEST_LABELLED = 30;
const NARROWEST_WITH_SIZE = 150;

/** @param {Block} block */
function blockFigures(block) {
    const retained = `retains ${bytesText(block.retained)}, ${shareText(block.retained, lastDump.bytes)} of the heap`;
    if (!block.raw || block.kind === "root") return retained;
    const [, , , count, bytes, , flags, , heldBy, fields] = block.raw;
    const fieldNames = fields.map((field) => report.names[field]).join(", ");
    return dotted([
        `${plural(count, "object")}, ${bytesText(bytes)}${count > 1 ? " in all" : ""}${flags & Flag.chain ? ", linked to one another" : ""}`,
        retained,
        report.names[heldBy] !== "" && `${count > 1 ? "the largest is " : ""}held by ${report.names[heldBy]}`,
        fields.length > 0 && `held through ${fieldNames}${flags & Flag.moreFields ? " and others" : ""}`,
        block.suspect > 0 && `part of suspect ${block.suspect}`,
    ]);
}

class HeapMap {
    constructor() {
        this.area = byId("map-cells");
        this.tip = byId("map-tip");
        /** @type {Block[]} The blocks from the top down to the one that fills the map. */
        this.trail = [topBlock()];
        /** @type {Cell[]} In the order of the area's children. */
        this.cells = [];
        this.selected = 0;
        this.area.addEventListener("click", (event) => this.click(this.indexAt(event)));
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
        item.classList.toggle("within-suspect", block.suspect > 0);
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
        const levels = Math.max(
            recall("mapLevels") ?? FEWEST_LEVELS,
            ...this.cells.map((cell) => cell.level + 1),
        );
        remember("mapLevels", levels, "soon");
        this.area.style.height = `${levels * LEVEL_HEIGHT}px`;
        this.tip.hidden = true;
        fill(this.area, ...this.cells.map((cell) => this.item(cell, pixels)));
        const crumb = (/** @type {Block} */ block, /** @type {number} */ depth) =>
            depth === last
                ? element("span", "", blockLabel(block))
                : viewLink("link", { zoom: zoomOf(this.trail.slice(0, depth + 1)) }, blockLabel(block));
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

    /**
     * After zooming out, the block that was left is the one selected.
     * @param {boolean} isReturn
     */
    showZoom(isReturn) {
        const before = this.trail;
        const hadFocus = this.area.contains(document.activeElement);
        this.trail = trailTo(view.zoom ?? "");
        this.draw();
        const left = before[this.trail.length];
        const index = this.cells.findIndex((cell) => cell.level === 1 && left && cell.block.raw === left.raw);
        const item = this.select(Math.max(0, index));
        if (hadFocus || !isReturn) item.focus({ preventScroll: true });
    }

    /** @param {number} depth */
    zoomOutTo(depth) {
        if (depth >= 0) go({ section: "map", zoom: zoomOf(this.trail.slice(0, depth + 1)) });
    }

    /** @param {Cell} target */
    zoomIn(target) {
        const blocks = [];
        for (let cell = target; cell.above; cell = cell.above) blocks.unshift(cell.block);
        go({ section: "map", zoom: zoomOf([...this.trail, ...blocks]) });
    }

    /** @param {number} index */
    click(index) {
        if (index === 0) this.zoomOutTo(this.trail.length - 2);
        if (index > 0) this.zoomIn(this.cells[index]);
    }

    /** @param {KeyboardEvent} event */
    press(event) {
        const cell = this.cells[this.selected];
        const level = this.cells.filter((other) => other.level === cell.level);
        const move = (/** @type {Cell | undefined} */ target) =>
            target && this.select(this.cells.indexOf(target)).focus();
        const zoomOut = () => this.zoomOutTo(this.trail.length - 2);
        const enter = () =>
            cell.above ? this.zoomIn(cell) : byId("map-selection").querySelector("a")?.click();
        /** @type {Record<string, () => void>} */
        const actions = {
            ArrowLeft: () => move(level[level.indexOf(cell) - 1]),
            ArrowRight: () => move(level[level.indexOf(cell) + 1]),
            ArrowUp: () => (cell.above ? move(cell.above) : zoomOut()),
            ArrowDown: () => move(this.cells.find((other) => other.above === cell)),
            Enter: enter,
            " ": enter,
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
    follow(["zoom"], (isReturn) => map.showZoom(isReturn));
    redrawToWidth(map.area, () => map.draw());
}
