// Type names, made short enough to read. The whole name is always a hover or a click away.

import { types } from "./data.js";
import { element } from "./dom.js";
import { viewLink } from "./view.js";

const NAMESPACES = /(?<=^|[<,[ ])(?:[\p{L}_][\p{L}\d_]*\.)+(?=[\p{L}_<])/gu;
// A heap from another kind of runtime may have URLs or source text for names. Those stay as they are.
const DOTNET_NAME = /^[\p{L}\d_.+`<>,[\] &*|$@{}=-]*$/u;

/** @param {string} name */
export function shortName(name) {
    return (DOTNET_NAME.test(name) ? name.replace(NAMESPACES, "") : name) || "(no name)";
}

/** @param {string} name */
export function namespaceOf(name) {
    const first = DOTNET_NAME.test(name) ? name.match(NAMESPACES)?.[0] : undefined;
    return first && name.startsWith(first) ? first.slice(0, -1) : "";
}

/**
 * A type's short name. If the report lists the type, a click opens its details.
 * @param {string} name
 * @param {number} row
 */
export function typeLink(name, row) {
    const link = row
        ? viewLink("type", { type: types[row - 1].key }, shortName(name))
        : element("span", "type", shortName(name));
    link.title = name;
    return link;
}

/** @param {{name: string, row: number}} type */
export function typeWithNamespace({ name, row }) {
    return element(
        "span",
        "qualified",
        typeLink(name, row),
        " ",
        element("span", "faint", namespaceOf(name)),
    );
}
