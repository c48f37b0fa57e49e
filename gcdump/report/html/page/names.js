// Type names, made short enough to read. The whole name is always a hover or a click away.

import { types } from "./data.js";
import { element, tag } from "./dom.js";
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
 * Text that wraps between the parts of a name. A word too long for a phone wraps between its capitals.
 * @param {string} text
 */
export function breakable(text) {
    return text
        .split(/(?<=[\w>\]][,<+/(])(?=[\p{L}_])|(?<=[\w>\]])(?=\.[\p{L}_<])/u)
        .flatMap((part) => (/\w{33}/.test(part) ? part.split(/(?<=[a-z])(?=[A-Z])/) : part))
        .flatMap((part, i) => (i > 0 ? [element("wbr", ""), part] : part));
}

/**
 * A type's short name. If the report lists the type, a click opens its details.
 * @param {string} name
 * @param {number} row
 */
export function typeLink(name, row) {
    const link = row
        ? viewLink("type", { type: types[row - 1].key }, ...breakable(shortName(name)))
        : element("span", "type", ...breakable(shortName(name)));
    link.title = name;
    return link;
}

/** @type {Map<string, number>} */
const countByName = new Map();
for (const { name } of types) countByName.set(name, (countByName.get(name) ?? 0) + 1);

/**
 * The module, if another type has the same name.
 * @param {number} row
 */
export function moduleTag(row) {
    const type = types[row - 1];
    return type?.module && countByName.get(type.name) !== 1 ? tag(type.module) : [];
}

/** @param {{name: string, row: number}} type */
export function typeWithNamespace({ name, row }) {
    return element(
        "span",
        "qualified",
        typeLink(name, row),
        " ",
        element("span", "faint", ...breakable(namespaceOf(name))),
        ...moduleTag(row),
    );
}
