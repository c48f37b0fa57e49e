// Hands over the Markdown that `gcdump leaks --format markdown` prints.

import { button, element, fill } from "./dom.js";

const CONFIRMATION_MS = 2000;

/**
 * Where the browser keeps the clipboard from the page, as over plain HTTP, the reader gets the text selected.
 * @param {HTMLElement} control
 * @param {string} text
 */
function offerByHand(control, text) {
    const box = element("textarea", "by-hand", text);
    box.readOnly = true;
    box.ariaLabel = "Markdown to copy";
    box.addEventListener("blur", () => box.remove());
    control.parentElement?.after(box);
    box.focus();
    box.select();
}

/**
 * @param {string} text
 * @param {string} label
 */
export function copyButton(text, label) {
    const copy = async () => {
        try {
            await navigator.clipboard.writeText(text);
        } catch {
            return offerByHand(control, text);
        }
        fill(control, "Copied");
        setTimeout(() => fill(control, label), CONFIRMATION_MS);
    };
    const control = button("plain copy", copy, label);
    control.ariaLive = "polite";
    return control;
}
