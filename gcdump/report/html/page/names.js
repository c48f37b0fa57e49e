// Type names, made short enough to read. The whole name is always a hover or a click away.

import { element } from "./dom.js";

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

/** @param {string} label Such as "static Shop.Catalog.Items", whose last part is a field. */
export function shortRoot(label) {
    const dot = label.lastIndexOf(".");
    return dot < 0 || label.startsWith("[") ? label : shortName(label.slice(0, dot)) + label.slice(dot);
}

/**
 * A type's short name. If the report lists the type, a click opens its details.
 * @param {string} name
 * @param {number} row
 */
export function typeLink(name, row) {
    const link = element(row ? "a" : "span", "type", shortName(name));
    link.title = name;
    if (link instanceof HTMLAnchorElement) {
        link.href = "#types";
        link.dataset.row = String(row);
    }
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
