// A reader's main path through a report, in a stock Firefox, which Playwright cannot drive.
// Usage: page_in_firefox.cjs FIREFOX SHOP_REPORT PODS_REPORT REPORT_WITH_MARKUP NAME_WITH_MARKUP
const assert = require("node:assert/strict");
const { pathToFileURL } = require("node:url");
const puppeteer = require("puppeteer-core");

/** @typedef {import("puppeteer-core").Page} Page */

const PATIENCE_MS = 120_000;

/**
 * Waits until the first match has the text.
 * @param {Page} page
 * @param {string} selector
 * @param {string} expected
 */
async function expectText(page, selector, expected) {
    const hasText = (/** @type {string} */ wanted, /** @type {string} */ text) =>
        document.querySelector(wanted)?.textContent?.includes(text);
    for (const deadline = Date.now() + PATIENCE_MS; !(await page.evaluate(hasText, selector, expected));)
        assert.ok(Date.now() < deadline, `${selector} never showed ${expected}`);
}

/** @param {Page} page */
async function mainPath(page) {
    const scroll = () => page.evaluate(() => Math.round(scrollY));
    await expectText(page, "h1", "Session keeps growing: +8.0 MB over 3 dumps");
    await page.click(".cell[aria-label^='Catalog,']");
    await page.select("#compare-from", "1");
    await expectText(page, "#path-changes tbody", "+3.9 MB");
    await page.keyboard.type("/string");
    await page.click("#type-table a[title='System.String']");
    const scrollAtTable = await scroll();
    await page.click("#details .neighbours a[title='Shop.Catalog']");
    await expectText(page, "#details[open] h2", "Catalog");
    await page.evaluate(() => history.back());
    await expectText(page, "#details[open] h2", "String");
    await page.reload();
    await expectText(page, "#details[open] h2", "String");
    await expectText(page, "#map-trail > :last-child", "Catalog");
    await expectText(page, "#chips", "dumps 2 to 3");
    await page.keyboard.press("Escape");
    await expectText(page, "#details:not([open])", "");
    await expectText(page, "#type-table [role=status]", "1 of 1");
    assert.ok(scrollAtTable > 0 && Math.abs((await scroll()) - scrollAtTable) <= 1);
}

/** @param {Page} page */
async function answerAndProcesses(page) {
    await expectText(page, "h1", "Order keeps growing in 3 of 5 processes");
    await expectText(page, "#answer", "What to change");
    await expectText(page, "#version-table", "in 0 of 2");
    await page.click("#masthead .copy");
    await expectText(page, "#masthead .copy", "Copied");
    const selected = await page.$eval(".suspect-card", (card) => {
        getSelection()?.selectAllChildren(card);
        return String(getSelection());
    });
    assert.match(selected, /Held by\s+static Shop\.Archive\.Orders\s[^]*Orders look here\s+root/);
    assert.ok(selected.trim().split(/\n\s*/).length <= 25, selected);

    await page.click("#sections a[href^='#processes']");
    await expectText(page, ":focus", "Processes");
    const scroll = await page.evaluate(() => Math.round(scrollY));
    await page.keyboard.type("/order");
    await page.evaluate(() => history.back());
    await expectText(page, "#type-table [role=status]", "5 of 5");
    assert.equal(await page.evaluate(() => Math.round(scrollY)), scroll);
    await page.evaluate(() => void (location.hash = "#types?type=Absent"));
    await expectText(page, "#notice", "no type named Absent");
    await page.setViewport({ width: 500, height: 800 });
    await page.waitForFunction(() => document.documentElement.scrollWidth <= innerWidth);
}

/** @param {string[]} command */
async function main([executablePath, shopReport, podsReport, reportWithMarkup, name]) {
    const browser = await puppeteer.launch({ browser: "firefox", executablePath, timeout: PATIENCE_MS });
    try {
        /** @type {unknown[]} */
        const errors = [];
        const page = await browser.newPage();
        page.setDefaultTimeout(PATIENCE_MS);
        page.on("pageerror", (error) => void errors.push(error));
        await page.setViewport({ width: 1280, height: 800 });
        await page.goto(pathToFileURL(shopReport).href);
        await mainPath(page);
        await page.goto(pathToFileURL(podsReport).href);
        await answerAndProcesses(page);
        await page.goto(`${pathToFileURL(reportWithMarkup)}#types?${new URLSearchParams({ type: name })}`);
        await expectText(page, "#details[open] .full-name", name);
        assert.equal(await page.evaluate(() => "injected" in window || document.images.length > 0), false);
        assert.deepEqual(errors, []);
    } finally {
        await browser.close();
    }
}

main(process.argv.slice(2));
