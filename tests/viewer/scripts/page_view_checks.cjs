// Checks of what the address and the history keep. page_test.c makes the heaps that these speak of.
const assert = require("node:assert/strict");
const { expectNoSidewaysScroll, press, text, texts, travel } = require("./page_reading.cjs");

/** @typedef {import("playwright-core").Page} Page */

/**
 * All that a link must carry.
 * @param {Page} page
 */
async function chosenView(page) {
    return {
        search: await page.inputValue("#search"),
        types: await text(page, "#type-table table"),
        sheet: await text(page, "#details[open] #details-title"),
        zoom: await text(page, "#map-trail > *"),
        dumps: [await page.inputValue("#compare-from"), await page.inputValue("#compare-to")],
        changes: await text(page, "#type-changes table, #path-changes table"),
        sortedBy: await text(page, "th[aria-sort]"),
    };
}

/** @param {Page} page */
async function backAndForward(page) {
    const steps = [
        () => page.selectOption("#compare-from", "1"),
        () => page.click(".cell[aria-label^='Catalog,']"),
        () => page.click(".cell[aria-label^='40 smaller groups']"),
        () => page.click("#type-changes th >> text=Type"),
        () => page.locator("#search").pressSequentially("sys"),
        () => page.click("#type-table th >> text=Objects"),
        () => page.click("#type-table a[title='System.String']"),
        () => page.click("#details .neighbours a[title='Shop.Catalog']"),
    ];
    const seen = [await chosenView(page)];
    for (const step of steps) {
        await step();
        seen.push(await chosenView(page));
        assert.notDeepEqual(seen.at(-1), seen.at(-2));
    }
    for (const earlier of seen.slice(0, -1).reverse()) {
        await travel(page, -1);
        assert.deepEqual(await chosenView(page), earlier);
    }
    for (const later of seen.slice(1)) {
        await travel(page, 1);
        assert.deepEqual(await chosenView(page), later);
    }
    await page.reload();
    assert.deepEqual(await chosenView(page), seen.at(-1));

    const pasted = await page.context().newPage();
    await pasted.goto(await page.evaluate(() => location.href));
    assert.deepEqual(await chosenView(pasted), seen.at(-1));
    await pasted.close();
}

/** @param {Page} page */
async function links(page) {
    await page.fill("#search", "string");
    await page.selectOption("#compare-from", "1");
    const opening = page.context().waitForEvent("page");
    await page.click("#type-table a[title='System.String']", { button: "middle" });
    const tab = await opening;
    await tab.waitForSelector("#details[open]");
    assert.deepEqual(await chosenView(tab), { ...(await chosenView(page)), sheet: "String" });
    assert.ok(await tab.evaluate(() => scrollY > 500), "the link leads to its section");
    await tab.close();
    assert.ok(await page.locator("#details").isHidden());

    const report = page.url().split("#")[0];
    await page.goto(`${report}#nowhere?from=9&to=-1&zoom=1.x.r99&type=__proto__&sort=-&search=%E0%`);
    assert.doesNotMatch(await text(page, "main"), /NaN|undefined/);
    assert.deepEqual((await chosenView(page)).dumps, ["1", "2"]);
    assert.ok(await page.locator("#details").isHidden());
}

/** @param {Page} page */
async function returning(page) {
    const place = async () => ({
        scroll: await page.evaluate(() => Math.round(scrollY)),
        sheetScroll: await page.evaluate(() => Math.round(document.querySelector("dialog")?.scrollTop ?? 0)),
        steps: await text(page, ".suspect-card .path, #path-changes tbody, #details[open] .path"),
        rows: await text(page, "#type-table [role=status]"),
    });
    await page.click(".suspect-card .gap button");
    await page.click("#path-changes tbody button");
    await page.click("#type-table >> text=Show more");
    await page.locator("#type-table a[title='App.Item']").scrollIntoViewIfNeeded();
    const atTable = await place();
    await page.click("#type-table a[title='App.Item']");
    await page.locator("#details .path a[title='App.Layer38']").scrollIntoViewIfNeeded();
    const inSheet = await place();
    assert.ok(atTable.scroll > 0 && inSheet.sheetScroll > 0);
    await page.click("#details .path a[title='App.Layer38']");
    await press(page, "Escape");
    await page.click("#sections >> text=Suspects");
    assert.equal((await place()).scroll, 0);
    await travel(page, -3);
    assert.deepEqual(await place(), inSheet);
    await page.reload();
    assert.deepEqual(await place(), inSheet);
    await travel(page, -1);
    assert.deepEqual(await place(), atTable);
}

/** @param {Page} page */
async function chosenDumps(page) {
    const cacheFigures = async () => [
        await text(page, "#type-changes tr:has(a[title='Shop.Price']) td:last-child"),
        await text(page, "#path-changes tr:has(a[title='Shop.Price']) td:last-child"),
        await text(page, "#type-table tr:has(a[title='Shop.Price']) td:nth-child(4)"),
    ];
    assert.deepEqual(await cacheFigures(), ["+2.0 MB", "+2.0 MB", "+2.0 MB"]);
    await page.selectOption("#compare-from", "1");
    assert.deepEqual(await cacheFigures(), ["", "", "0"]);
    assert.equal(await text(page, ".suspect-card:has(a[title='Shop.Session']) summary .amount"), "+8.0 MB");
    assert.match(await text(page, "#tiles"), /Heap growth, dumps 2 to 4 \+8\.0 MB/);
    await page.click("#type-table a[title='Shop.Price']");
    assert.match(await text(page, "#details .figures"), /Change, dumps 2 to 4 0$/);
    await press(page, "Escape");
    await page.click("#chips >> text=dumps 2 to 4");
    assert.deepEqual(await cacheFigures(), ["+2.0 MB", "+2.0 MB", "+2.0 MB"]);
    assert.equal(await text(page, ".suspect-card:has(a[title='Shop.Session']) summary .amount"), "+12.0 MB");
}

/** @param {Page} page */
async function narrowSortAndTheme(page) {
    await page.setViewportSize({ width: 360, height: 700 });
    await page.selectOption("#type-table select", "Change");
    assert.deepEqual(await texts(page, "#type-table th:visible"), ["Type", "Change", "Retained"]);
    assert.match(await text(page, "#type-table tbody tr:first-child"), /^Byte\[\] \+7\.9 MB/);
    await page.selectOption("#type-table select", "Module");
    await expectNoSidewaysScroll(page);

    const theme = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await theme();
    await page.click("#theme");
    const dark = await theme();
    await page.reload();
    assert.deepEqual([dark === light, await theme()], [false, dark]);
    await page.click("#theme");
}

module.exports = { backAndForward, links, returning, chosenDumps, narrowSortAndTheme };
