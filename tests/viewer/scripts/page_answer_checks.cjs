// Checks of the answer at the top of the page, and of taking it elsewhere. page_test.c makes the heaps.
const assert = require("node:assert/strict");
const { expectNoSidewaysScroll, focusedLabel, press, text, texts, travel } = require("./page_reading.cjs");

/** @typedef {import("playwright-core").Page} Page */

/**
 * @param {Page} page
 * @param {string} selector
 */
async function expectOnFirstScreen(page, selector) {
    const box = await page.locator(selector).boundingBox();
    assert.ok(box && box.y + box.height < 800, `${selector} is on the first screen`);
}

/** @param {Page} page */
async function nativeLeakLeads(page) {
    assert.match(await text(page, "h1"), /^The growth is in .*a native leak \(\+140\.0 MB\)$/);
    assert.match(
        await text(page, "#answer"),
        /^Why it grows .*2,240 more blocks of about 65,536 bytes.*about 280 MB an hour.*limit of 512\.0 MB.*What to change .*AllocHGlobal/,
    );
    await expectOnFirstScreen(page, "#answer");
    assert.match(
        await text(page, "#process-table tr:has(.look)"),
        /^Unreferenced the cause .* 210\.0 MB \+140\.0 MB$/,
    );
    const indent = (/** @type {RegExp} */ title) =>
        page
            .locator("#process-table td > div", { hasText: title })
            .first()
            .evaluate((box) => parseFloat(getComputedStyle(box).paddingLeft));
    const indents = await Promise.all([/^RSS/, /^malloc/, /^In use/, /^Unreferenced/].map(indent));
    assert.deepEqual(indents, [0, 14, 28, 42]);
    const rows = () => page.locator("#process-table tbody tr").count();
    const few = await rows();
    await page.click("#memory-controls a");
    assert.ok((await rows()) > few);
}

/** @param {Page} page */
async function suspectLines(page) {
    const lines = await texts(page, "#suspect-lines li");
    assert.equal(lines.length, 8);
    assert.match(lines[7], /^8 Item0 held by static Shop\.Feature0\.Items high \+[\d.]+ MB$/);
    await expectOnFirstScreen(page, "#suspect-lines");
    await page.click("#suspect-lines li:last-child button");
    assert.match((await focusedLabel(page)) ?? "", /^8Item0/);
    assert.equal(await page.locator(".suspect-card[open]").count(), 3);
    await travel(page, -1);
    assert.equal(await page.evaluate(() => scrollY), 0);
    assert.match(await text(page, "#bounded"), /^Growth that has a limit 1$/);
    await page.click("#bounded > summary");
    assert.match(
        await text(page, "#bounded .finding > summary"),
        /^Slot Shop held by static Shop\.Ring\.Slots/,
    );
}

/**
 * @param {Page} page
 * @param {string[]} expected What the command prints.
 */
async function copying(page, [markdown]) {
    await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
    for (const control of ["#masthead .copy", ".suspect-card .copy"]) {
        await page.evaluate(() => navigator.clipboard.writeText(""));
        await page.click(control);
        await page.waitForSelector(`${control}:text("Copied")`);
        assert.equal(await page.evaluate(() => navigator.clipboard.readText()), markdown);
    }
    const selected = await page.locator(".suspect-card").evaluate((card) => {
        getSelection()?.selectAllChildren(card);
        return String(getSelection()).trim().split("\n");
    });
    assert.ok(selected.length <= 20, selected.join("\n"));
    for (const line of [
        "Held by Shop.Server.Sessions",
        "static Shop.App.Server root",
        "Server.Sessions look here × 1",
    ])
        assert.ok(selected.includes(line), `"${line}" is not in ${selected.join("\n")}`);

    // As over plain HTTP.
    await page.evaluate(() => Object.defineProperty(navigator, "clipboard", { value: undefined }));
    await page.click("#masthead .copy");
    assert.equal(await page.inputValue("textarea:focus"), markdown);
}

/** @param {Page} page */
async function labelledFigures(page) {
    await page.selectOption("#compare-to", "1");
    assert.match(await text(page, "#tiles"), /Live heap, dump 2 9\.0 MB .*Objects, dump 2 4,140 /);
    assert.match(await text(page, "#answer"), /^Why it grows, over all 3 dumps/);
    assert.match(await text(page, "#summary"), /^Over all 3 dumps: /);
    const card = await text(page, ".suspect-card");
    for (const part of [
        /Its objects 1,024 → 2,048 All/,
        /Keeps alive 12\.0 MB, [^(]* \(last dump\)/,
        /\(all dumps\)/,
        /root, last dump/,
    ])
        assert.match(card, part);
    assert.match(await text(page, "#process-table thead"), /Dump 2 .*dumps 1 to 2/);
    assert.match(
        await text(page, "#type-table thead"),
        /Objects, last dump Change, dumps 1 to 2 Size, last dump Retained, last dump/,
    );
    assert.match(await text(page, "#map h2"), /in the last dump$/);
    await page.click("#type-table a[title='Shop.Session']");
    assert.match(await text(page, "#details"), /All but the change is of the last dump/);
}

/** @param {Page} page */
async function findingOnesWay(page) {
    await page.evaluate(() => scrollTo(0, 300));
    await press(page, "/");
    await page.keyboard.type("sess");
    await travel(page, -1);
    assert.deepEqual([await page.evaluate(() => scrollY), await page.inputValue("#search")], [300, ""]);

    await page.focus("#sections >> text=Growth");
    await press(page, "Enter");
    assert.equal(await focusedLabel(page), "Growth");
    await press(page, "Tab");
    assert.equal(await page.evaluate(() => document.activeElement?.id), "compare-from");

    await page.goto(`${page.url().split("#")[0]}#types?type=Shop.Absent`);
    await page.waitForSelector("#notice:has-text('This report has no type named Shop.Absent.')");
    await page.click("#notice button");
    assert.ok(await page.locator("#notice").isHidden());
}

/** @param {Page} page */
async function twinTypes(page) {
    await page.setViewportSize({ width: 390, height: 800 });
    assert.deepEqual((await texts(page, "#type-changes tbody .qualified")).sort(), [
        "Order A.dll",
        "Order B.dll",
    ]);
}

/**
 * The words that a line's end cuts in two.
 * @param {Page} page
 */
function brokenWords(page) {
    return page.evaluate(() => {
        const broken = [];
        const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
        for (let node; (node = walker.nextNode());) {
            for (const { 0: word, index } of node.textContent?.matchAll(/[A-Za-z]{2,}/g) ?? []) {
                const range = new Range();
                range.setStart(node, index);
                range.setEnd(node, index + word.length);
                if (new Set([...range.getClientRects()].map(({ top }) => top)).size > 1) broken.push(word);
            }
        }
        return broken;
    });
}

/** @param {Page} page */
async function phone(page) {
    await page.setViewportSize({ width: 390, height: 800 });
    assert.ok(await page.locator("#chips >> text=Holds values").isVisible());
    await expectNoSidewaysScroll(page);
    assert.deepEqual(await brokenWords(page), []);
    await page.click(".suspect-card summary a");
    assert.deepEqual(await brokenWords(page), []);
}

/** @param {Page} page */
async function manyProcesses(page) {
    assert.equal(await text(page, "h1"), "Order keeps growing in 3 of 5 processes, about 39 MB an hour");
    assert.deepEqual((await texts(page, "#version-table tr")).slice(0, 2), [
        "Medians Shop 1.4.0 Shop 1.5.0",
        "Processes 3 2",
    ]);
    assert.match(await text(page, "#version-table"), /Shop\.Order in 3 of 3, 39 MB an hour in 0 of 2/);
    assert.match(
        await text(page, "#process-list tbody tr:first-child"),
        /^shop-1 shown here Shop 1\.4\.0 3 .* \+19\.5 MB 1$/,
    );
    assert.match(await text(page, "#map h2"), /in the last dump of shop-1$/);
    assert.ok((await page.locator(".cell.suspect").count()) > 0);
    await page.click("#process-list th >> text=Process");
    await page.click("#process-list th >> text=Process");
    assert.match(await text(page, "#process-list tbody tr:first-child"), /^shop-5/);
    await page.setViewportSize({ width: 340, height: 700 });
    await expectNoSidewaysScroll(page);
}

/** @param {Page} page */
async function healthyPeers(page) {
    assert.equal(await text(page, "h1"), "One dump of each process cannot show growth");
    assert.equal(await page.locator(".suspect-card, .cell.suspect").count(), 0);
    assert.match(await text(page, "#difference-list"), /^Shop\.Order, held by .* no evidence From /);
    assert.doesNotMatch(await text(page, "main"), /NaN|undefined/);
}

module.exports = {
    nativeLeakLeads,
    suspectLines,
    copying,
    labelledFigures,
    findingOnesWay,
    twinTypes,
    phone,
    manyProcesses,
    healthyPeers,
};
