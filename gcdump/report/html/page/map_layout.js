// The dominator tree as blocks, and where each goes in an icicle: parents above, as wide as what they retain.

import { Flag, report, types } from "./data.js";
import { plural } from "./format.js";
import { shortName } from "./names.js";

/**
 * @typedef {object} Block
 * @property {"root" | "suspect" | "application" | "library" | "framework" | "folded"} kind
 * @property {string} name
 * @property {string} id Among its siblings: its number, or for folded ones "r" and how many come before.
 * @property {number} retained
 * @property {number} suspect The one that it is part of, from 1; or 0.
 * @property {Block[]} children Largest first.
 * @property {import("./data.js").RawTreeRow} [raw] Absent from a block that only gathers others.
 *
 * @typedef {object} Cell
 * @property {Block} block
 * @property {number} level
 * @property {number} left As a fraction of the map's width.
 * @property {number} width
 * @property {Cell} [above]
 */

/** @type {Block["kind"][]} By Owner. */
const OWNER_KINDS = ["framework", "library", "application"];
const MOST_LEVELS = 12;
const THINNEST_CELL = 5;
// However thin, so that zooming into small blocks always gets somewhere.
const ALWAYS_DRAWN = 8;

/**
 * What a part of a suspect keeps alive is part of that suspect too.
 * @param {import("./data.js").RawTreeRow} raw
 * @param {Block} parent
 * @returns {Block}
 */
function readBlock(raw, parent) {
    const [name, row, , , , retained, flags, ownSuspect] = raw;
    const suspect = ownSuspect || parent.suspect;
    const owner = OWNER_KINDS[types[row - 1]?.owner ?? 0];
    const kind = flags & Flag.madeUp ? "root" : suspect ? "suspect" : owner;
    const id = String(parent.children.length + 1);
    return { kind, name: report.names[name], id, retained, suspect, children: [], raw };
}

/** @param {Block[]} blocks */
function totalRetained(blocks) {
    return blocks.reduce((sum, block) => sum + block.retained, 0);
}

function readBlocks() {
    /** @type {Block} */
    const top = { kind: "root", name: "Whole heap", id: "", retained: 0, suspect: 0, children: [] };
    /** @type {Block[]} */
    const ancestors = [];
    for (const raw of report.tree) {
        const [, , depth, , , retained, flags] = raw;
        if (depth === 0) top.retained += retained;
        if (depth === 0 && flags === Flag.madeUp) {
            ancestors[0] = top;
            continue;
        }
        const parent = ancestors[depth - 1] ?? top;
        const block = readBlock(raw, parent);
        parent.children.push(block);
        ancestors[depth] = block;
    }
    top.children.sort((a, b) => b.retained - a.retained);
    return top;
}

/** @type {Block | undefined} */
let knownTop;

/** The whole heap: the graph's root, and beside its children whatever it does not reach. */
export function topBlock() {
    return (knownTop ??= readBlocks());
}

/**
 * The zoom that shows a suspect's largest block, with the block that holds it if that is not much larger.
 * Empty if the map has none.
 * @param {number} suspect From 1.
 */
export function zoomToSuspect(suspect) {
    /** @type {Block[]} */
    let best = [];
    /** @param {Block[]} trail */
    function search(trail) {
        const block = trail[trail.length - 1];
        if (block.retained <= (best.at(-1)?.retained ?? 0)) return;
        if (block.suspect === suspect) best = trail;
        else for (const child of block.children) search([...trail, child]);
    }
    search([topBlock()]);
    const showsHolder =
        best.length > 2 && best[best.length - 2].retained < 2 * best[best.length - 1].retained;
    return zoomOf(showsHolder ? best.slice(0, -1) : best);
}

/** @param {Block[]} trail From the top down. */
export function zoomOf(trail) {
    return trail
        .slice(1)
        .map((block) => block.id)
        .join(".");
}

/** @param {Block} block */
export function blockLabel(block) {
    return block.kind === "root" ? block.name : shortName(block.name);
}

/**
 * One block for the children that are too thin to draw, and for those that the report left out.
 * @param {Block} parent
 * @param {number} drawnCount
 * @returns {Block}
 */
function foldRest(parent, drawnCount) {
    const thin = parent.children.slice(drawnCount);
    const below = parent.retained - (parent.raw?.[4] ?? 0);
    const retained = below - totalRetained(parent.children.slice(0, drawnCount));
    const isAllThere = retained === totalRetained(thin);
    const name = thin.length
        ? `${plural(thin.length, "smaller group")}${isAllThere ? "" : " and more"}`
        : "Folded to keep the report small";
    return { kind: "folded", name, id: `r${drawnCount}`, retained, suspect: parent.suspect, children: thin };
}

/**
 * The blocks from the top down to the one that a zoom names, as far as it makes sense.
 * @param {string} zoom The ids of the blocks below the top, with dots between.
 */
export function trailTo(zoom) {
    const trail = [topBlock()];
    for (const id of zoom.split(".")) {
        const parent = trail[trail.length - 1];
        const next = /^r\d+$/.test(id)
            ? foldRest(parent, Number(id.slice(1)))
            : parent.children.find((child) => child.id === id);
        if (!next || next.retained <= 0) break;
        trail.push(next);
    }
    return trail;
}

/**
 * The cells that show a block and what is below it, in preorder.
 * @param {Block} focus
 * @param {number} pixels The map's width.
 */
export function layOut(focus, pixels) {
    /** @type {Cell[]} */
    const cells = [];
    const widthOf = (/** @type {Block} */ block) => block.retained / (focus.retained || 1);

    /** @param {Cell} cell */
    function place(cell) {
        cells.push(cell);
        const { block, level } = cell;
        const isClosed = block.kind === "folded" && (level > 0 || block.children.length === 0);
        if (isClosed || level === MOST_LEVELS - 1) return;
        const forced = block.kind === "folded" ? ALWAYS_DRAWN : 0;
        const drawn = block.children.filter(
            (child, i) => i < forced || widthOf(child) * pixels >= THINNEST_CELL,
        );
        const rest = foldRest(block, drawn.length);
        if (rest.retained > 0 && (level === 0 || widthOf(rest) * pixels >= THINNEST_CELL)) drawn.push(rest);
        let left = cell.left;
        for (const child of drawn) {
            place({ block: child, level: level + 1, left, width: widthOf(child), above: cell });
            left += widthOf(child);
        }
    }

    place({ block: focus, level: 0, left: 0, width: 1 });
    return cells;
}
