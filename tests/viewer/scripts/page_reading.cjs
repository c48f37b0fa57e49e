// Ways to read and work a page, for the checks.
const assert = require("node:assert/strict");

/** @typedef {import("playwright-core").Page} Page */

/**
 * The text of every match, with single spaces.
 * @param {Page} page
 * @param {string} selector
 */
async function texts(page, selector) {
    return (await page.locator(selector).allInnerTexts()).map((text) => text.replace(/\s+/g, " ").trim());
}

/**
 * @param {Page} page
 * @param {string} selector
 */
async function text(page, selector) {
    return (await texts(page, selector)).join(" | ");
}

/** @param {Page} page */
function focusedLabel(page) {
    return page.evaluate(() => document.activeElement?.ariaLabel ?? document.activeElement?.textContent);
}

/**
 * @param {Page} page
 * @param {...string} keys
 */
async function press(page, ...keys) {
    for (const key of keys) await page.keyboard.press(key);
}

/** @param {Page} page */
async function expectNoSidewaysScroll(page) {
    const spills = () =>
        [document.documentElement, ...document.querySelectorAll("dialog, .card")]
            .filter((box) => box.scrollWidth > box.clientWidth)
            .map((box) => box.id || box.className || box.tagName);
    await page.evaluate(() => new Promise((resolve) => requestAnimationFrame(resolve)));
    assert.deepEqual(await page.evaluate(spills), []);
}

/**
 * Goes back or forward in the history, as the browser's buttons do, and waits for the page to follow.
 * @param {Page} page
 * @param {number} steps
 */
async function travel(page, steps) {
    await page.evaluate(
        (delta) =>
            new Promise((resolve) => {
                addEventListener("popstate", () => setTimeout(resolve), { once: true });
                history.go(delta);
            }),
        steps,
    );
}

module.exports = { texts, text, focusedLabel, press, expectNoSidewaysScroll, travel };
