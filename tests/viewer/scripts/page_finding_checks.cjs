// Checks of what the page says about a heap. page_test.c makes the heaps that these speak of.
const assert = require("node:assert/strict");
const { expectNoSidewaysScroll, press, text, texts } = require("./page_reading.cjs");

/** @typedef {import("playwright-core").Page} Page */

/**
 * @param {Page} page
 * @param {string[]} expected A selector, and then the texts that its matches must hold.
 */
async function shows(page, [selector, ...parts]) {
    const shown = await text(page, selector);
    for (const part of parts) assert.ok(shown.includes(part), `"${part}" is not in "${shown}"`);
}

/** @param {Page} page */
async function wholeSuspect(page) {
    await shows(page, [
        ".suspect-card",
        "high confidence",
        "Held by Shop.Server.Sessions",
        "Keeps alive 12.0 MB",
    ]);
    assert.doesNotMatch(await text(page, ".suspect-card"), /Retained/);
    await page.click(".suspect-card summary a");
    await shows(page, ["#details .banner", "Suspect 1 has all of these objects", "keeps 12.0 MB alive"]);
    await press(page, "Escape");
    await page.click("text=Show on the map");
    assert.equal(await text(page, "#map-trail > :last-child"), "Server");
    assert.deepEqual(await texts(page, ".cell.suspect > :first-child"), ["Session[]", "Session", "Byte[]"]);
}

/** @param {Page} page */
async function memoryParts(page) {
    await shows(page, ["#summary", "The growth is in live objects (+8.0 MB)."]);
    assert.deepEqual(await texts(page, "#process-table tbody tr:has(.tag)"), [
        "Live heap the cause 13.0 MB +8.0 MB",
        "Threads keeps growing 60 +40",
    ]);
    const blocks = await page.locator("#memory-chart rect title").allTextContents();
    assert.deepEqual(
        blocks.filter((title) => title.endsWith("3.gcdump")).map((title) => title.split(" in ")[0]),
        ["Live objects: 13.0 MB", "Rest of the GC heap: 7.0 MB", "Rest of the RSS: 32.0 MB"],
    );
    await page.selectOption("#compare-to", "1");
    assert.equal(await page.locator("#memory-chart rect").count(), 3 * 2);
    await shows(page, ["#process-table", "Threads 40 +20"]);
    assert.match(await text(page, "#notes"), /no object's contents/);
}

/**
 * @param {Page} page
 * @param {string[]} markup
 */
async function ignored(page, [markup]) {
    assert.equal(await page.locator(".suspect-card").count(), 0);
    await shows(page, ["#warnings", `--ignore "Session" --ignore "${markup}" --min-size 1.0MB`]);
    await shows(page, ["#dropped .finding > summary", "Session", "+8.0 MB"]);
}

/** @param {Page} page */
async function asyncStacks(page) {
    assert.match(await text(page, "#async-table tbody"), /^Shop\.Stock\.Reserve awaits Task 30 7\.5 KB$/);
    await page.click("#async-table summary");
    assert.deepEqual(await texts(page, "#async-table li"), [
        "Task × 30 · 9.4 KB",
        "Shop.Stock.Reserve × 30 · 7.5 KB",
        "Shop.Orders.Place × 30 · 3.8 KB",
    ]);
    await page.setViewportSize({ width: 340, height: 700 });
    await expectNoSidewaysScroll(page);
}

/**
 * @param {Page} page
 * @param {string[]} planted
 */
async function values(page, planted) {
    const samples = await texts(page, ".suspect-card .value");
    assert.ok(samples.length > 0 && samples.every((sample) => planted.includes(sample)), String(samples));
    await shows(page, ["#chips", "Holds values"]);
    await shows(page, [
        "#strings",
        "a sample of 30 of 300 strings",
        `${planted[0]} ${planted[1]} 100 9.0 MB`,
    ]);
    await shows(page, ["#generation-table", "Generation Live Free In all", "large 30.0 MB 10.0 MB 40.0 MB"]);
    await page.click("#type-table a[title='System.String']");
    assert.deepEqual((await texts(page, "#details .value")).sort(), [...planted].sort());
    assert.deepEqual(await texts(page, "#details .shares li"), ["large 29.3 MB"]);
    assert.equal(await page.evaluate(() => "injected" in window || document.images.length > 0), false);
    await page.setViewportSize({ width: 340, height: 700 });
    await expectNoSidewaysScroll(page);
}

/**
 * @param {Page} page
 * @param {string[]} expected
 */
async function rootLabel(page, [label]) {
    await page.click("#type-table a[title='Shop.Line']");
    for (const place of [".cell.root", "#details .neighbours", "#details .path"])
        await shows(page, [place, label]);
}

module.exports = { shows, rootLabel, wholeSuspect, memoryParts, ignored, asyncStacks, values };
