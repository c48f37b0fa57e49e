// Makes elements. Strings only ever become text nodes; the security policy forbids parsing them as HTML.

/** @typedef {Node | string | false} Child False is left out. */

/** @param {Child[]} children */
function present(children) {
    return children.filter((child) => child !== false);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} name
 * @param {string} className
 * @param {...Child} children
 */
export function element(name, className, ...children) {
    const made = document.createElement(name);
    if (className) made.className = className;
    made.append(...present(children));
    return made;
}

/**
 * @param {string} name
 * @param {Record<string, string | number>} attributes
 * @param {...Child} children
 */
export function shape(name, attributes, ...children) {
    const made = document.createElementNS("http://www.w3.org/2000/svg", name);
    for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, String(value));
    made.append(...present(children));
    return made;
}

/**
 * @param {string} className
 * @param {() => void} action
 * @param {...Child} children
 */
export function button(className, action, ...children) {
    const made = element("button", className, ...children);
    made.type = "button";
    made.addEventListener("click", action);
    return made;
}

/**
 * With the space that keeps it apart in copied text.
 * @param {string} text
 * @param {string} className
 */
export function tag(text, className = "") {
    return [" ", element("span", `tag ${className}`, text)];
}

/** @param {string} id */
export function byId(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {Element} parent
 * @param {...Child} children
 */
export function fill(parent, ...children) {
    parent.replaceChildren(...present(children));
}

/**
 * @param {number} fraction
 * @param {string} className
 */
export function meter(fraction, className = "") {
    const level = element("span", "");
    level.style.width = `${100 * Math.min(1, fraction || 0)}%`;
    return element("span", `meter ${className}`, level);
}

/**
 * @param {Element} target
 * @param {() => void} draw Called whenever the window gives the target another width.
 */
export function redrawToWidth(target, draw) {
    let drawnWidth = target.clientWidth;
    window.addEventListener("resize", () => {
        if (target.clientWidth === drawnWidth) return;
        drawnWidth = target.clientWidth;
        draw();
    });
}
