// What a reader does with a report, and should then see. page_test.c makes the heaps that these speak of.
const assert = require("node:assert/strict");
const { once } = require("node:events");
const http = require("node:http");
const { expectNoSidewaysScroll, focusedLabel, press, text, texts } = require("./page_reading.cjs");

/** @typedef {import("playwright-core").Page} Page */

/** @param {Page} page */
async function firstScreen(page) {
    assert.match(await text(page, "h1"), /^Session keeps growing: \+8\.0 MB over 3 dumps$/);
    assert.match(
        await text(page, "#subject"),
        /^shop · pid 4242 · \.NET 10\.0\.1 · 2026-01-01 00:10:00 UTC · 3\.gcdump$/,
    );
    assert.match(
        await text(page, "#tiles"),
        /Complete.*Live heap 13\.0 MB 25\.0% of 52\.0 MB RSS.*in 10 min/,
    );
    assert.match(await text(page, ".suspect-card .facts"), /1,024 → 2,048 → 3,072/);
    assert.deepEqual((await texts(page, ".suspect-card .path .what > :first-child")).slice(0, 4), [
        "static Shop.App.Server",
        "Server.Sessions",
        "Session[]",
        "Session",
    ]);
    const path = await page.locator(".suspect-card .path").boundingBox();
    assert.ok(path && path.y + path.height < 800, "the path fits on the first screen");
    assert.equal(await text(page, "#warnings"), "");
}

/** @param {Page} page */
async function growth(page) {
    assert.deepEqual(await texts(page, "#growth-legend li"), [
        "Whole heap +8.0 MB",
        "Session all of suspect 1 +8.0 MB",
        "Byte[] +7.9 MB",
        "Session[] +16.0 KB",
        "Warmup −10.0 KB",
    ]);
    assert.equal(await page.locator("#growth-chart .series circle").count(), 5 * 3);
    assert.match(
        await text(page, "#path-changes tbody tr:first-child"),
        /Session\.Buffer → Byte\[\] \+2,048 \+7\.9 MB$/,
    );
    await page.selectOption("#compare-from", "1");
    assert.equal(
        await text(page, "#type-changes tbody tr:nth-child(2)"),
        "Session Shop 128.0 KB 192.0 KB +1,024 +64.0 KB",
    );
    await page.selectOption("#compare-to", "1");
    assert.equal(await page.inputValue("#compare-from"), "0");
    await page.click("#type-changes a[title='Shop.Warmup']");
    assert.match(await text(page, "#details"), /3\.gcdump has no objects of this type/);
}

/** @param {Page} page */
async function typeTable(page) {
    const names = () => texts(page, "#type-table tbody a");
    assert.deepEqual((await names()).slice(0, 4), ["Server", "Session[]", "Session", "Byte[]"]);
    await page.click("#type-table th >> text=Size");
    assert.equal((await names())[0], "Byte[]");
    await page.click("#type-table th >> text=Type");
    await page.click("#type-table th >> text=Type");
    assert.equal(await text(page, "#type-table th[aria-sort=descending]"), "Type");
    assert.equal((await names())[0], "String");
    await page.click("#type-table >> text=Show more");
    assert.equal(await text(page, "#type-table [role=status]"), "46 of 46");

    await page.fill("#search", "SHOP.dll sess");
    assert.deepEqual((await names()).sort(), ["Session", "Session[]"]);
    await page.fill("#search", "session");
    assert.deepEqual(await names(), ["Session", "Session[]"], "an exact match leads, whatever the order");
    await page.click("#type-table a[title='Shop.Session']");
    assert.deepEqual(await texts(page, "#details .neighbours li"), [
        "Session[] 3,072",
        ".Owner → Server 3,072",
        ".Buffer → Byte[] 3,072",
    ]);
    assert.match(
        await text(page, "#details .figures"),
        /Objects 3,072 64 B each Size 192\.0 KB .* Retained 12\.0 MB/,
    );
    assert.match(await text(page, "#details .path"), /^static Shop\.App\.Server root Server\.Sessions × 1 /);
    await page.click("#details .neighbours a[title='Shop.Server']");
    assert.deepEqual((await texts(page, "#details .neighbours li")).slice(0, 2), [
        "Session.Owner 3,072",
        "static Shop.App.Server 1",
    ]);
    await page.click("#details-back");
    assert.equal(await text(page, "#details-title"), "Session");
    await page.mouse.click(20, 400);
    assert.ok(await page.locator("#details").isHidden());
    await page.fill("#search", "warm");
    assert.match(await text(page, "#type-table tbody"), /^Warmup Shop ?gone Shop\.dll 0 −10\.0 KB/);
    await page.fill("#search", "(.*");
    assert.equal(await text(page, "#type-table [role=status]"), "No type matches");
}

/** @param {Page} page */
async function zoom(page) {
    const cell = (/** @type {string} */ name) => page.locator(`.cell[aria-label^='${name}']`).first();
    const widthOf = async (/** @type {string} */ name) => (await cell(name).boundingBox())?.width ?? NaN;
    const whole = await widthOf("Whole heap");
    assert.ok(Math.abs((await widthOf("Catalog,")) / whole - 1 / 13) < 0.002);
    await cell("Catalog,").hover();
    assert.match(await text(page, "#map-tip"), /^Shop\.Catalog 1 object, 32 B · retains 1\.0 MB/);
    await cell("Catalog,").click();
    assert.equal(await widthOf("Catalog,"), whole);
    assert.deepEqual(await texts(page, "#map-trail > *"), [
        "Whole heap",
        "[static vars]",
        "static Shop.App.Catalog",
        "Catalog",
    ]);
    await cell("String,").hover();
    assert.match(await text(page, "#map-tip"), /^System\.String 1 object, .* · held through Text$/);
    await cell("40 smaller groups").click();
    await cell("Setting39,").click();
    await page.click("#map-selection a");
    assert.equal(await text(page, "#details-title"), "Setting39");
    await page.click("#details-close");
    await cell("Setting39,").click();
    assert.equal(await widthOf("40 smaller groups"), whole);
    await page.click("#map-trail >> text=Whole heap");
    assert.deepEqual(await texts(page, "#map-trail > *"), ["Whole heap"]);
}

/** @param {Page} page */
async function keyboard(page) {
    for (let tabs = 0; !(await focusedLabel(page))?.startsWith("Whole heap,"); tabs++) {
        assert.ok(tabs < 100, "Tab reaches the map");
        await press(page, "Tab");
    }
    await press(page, "ArrowDown", "ArrowDown", "ArrowRight", "ArrowDown");
    assert.equal(await focusedLabel(page), "Catalog, 1.0 MB");
    await press(page, "Enter");
    assert.equal(await text(page, "#map-trail > :last-child"), "Catalog");
    await press(page, "Enter");
    assert.equal(await text(page, "#details-title"), "Catalog");
    await press(page, "Escape");
    assert.equal(await text(page, "#map-trail > :last-child"), "Catalog");
    await press(page, "Escape");
    assert.equal(await text(page, "#map-trail > :last-child"), "static Shop.App.Catalog");
    assert.equal(await focusedLabel(page), "Catalog, 1.0 MB");
    await press(page, "Home");
    assert.equal(await text(page, "#map-trail"), "Whole heap");

    await press(page, "/");
    await page.keyboard.type("shop.server");
    await press(page, "Tab", "Enter");
    assert.equal(await text(page, "#type-table th[aria-sort]"), "Type");
    await press(page, "Tab", "Tab", "Tab", "Tab", "Tab", "Tab", "Enter");
    assert.equal(await text(page, "#details-title"), "Server");
    await press(page, "Escape");
    assert.ok(await page.locator("#details").isHidden());
    assert.equal(await focusedLabel(page), "Server");
}

/**
 * The lightness of the page's background, and the worst contrast of any text with what is behind it.
 * @param {Page} page
 */
function measureColours(page) {
    return page.evaluate(() => {
        const lightness = (/** @type {string} */ colour) => {
            const [red, green, blue] = (colour.match(/[\d.]+/g) ?? []).map(
                (level) => ((+level / 255 + 0.055) / 1.055) ** 2.4,
            );
            return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
        };
        /** @type {(box: Element) => string} */
        const behind = (box) => {
            const colour = getComputedStyle(box).backgroundColor;
            return colour.startsWith("rgba") && box.parentElement ? behind(box.parentElement) : colour;
        };
        const boxes = [...document.querySelectorAll("header *, main *")].filter(
            (box) => box.firstChild instanceof Text,
        );
        const ratios = boxes.map(
            (box) => (lightness(getComputedStyle(box).color) + 0.05) / (lightness(behind(box)) + 0.05),
        );
        return {
            page: lightness(behind(document.body)),
            contrast: Math.min(...ratios.map((ratio) => Math.max(ratio, 1 / ratio))),
        };
    });
}

/** @param {Page} page */
async function themesAndWidths(page) {
    const light = await measureColours(page);
    await page.emulateMedia({ colorScheme: "dark" });
    const dark = await measureColours(page);
    assert.ok(light.page > 0.8 && dark.page < 0.05);
    assert.ok(
        light.contrast >= 4.5 && dark.contrast >= 4.5,
        `contrasts of ${light.contrast} and ${dark.contrast}`,
    );
    await page.click("#theme");
    assert.deepEqual(await measureColours(page), light);
    await page.click("#theme");
    assert.deepEqual(await measureColours(page), dark);
    for (const width of [800, 340]) {
        await page.setViewportSize({ width, height: 700 });
        await expectNoSidewaysScroll(page);
    }
    await page.click("#type-table a[title='Shop.Session']");
    await expectNoSidewaysScroll(page);
}

/**
 * @param {Page} page
 * @param {string[]} names
 */
async function namesStayText(page, names) {
    for (const name of names) {
        await page.fill("#search", name);
        await page.locator("#type-table tbody a").first().click();
        assert.equal(await page.locator(".full-name .type").textContent(), name);
        await press(page, "Escape");
    }
    assert.equal(await page.evaluate(() => "injected" in window), false);
    assert.equal(
        await page.locator("img, body script").count(),
        2,
        "only the data and the page's own script",
    );
}

/** @param {Page} page */
async function incomplete(page) {
    assert.equal(await text(page, "#tiles .verdict"), "Incomplete");
    assert.match(
        await text(page, "#warnings"),
        /cut\.gcdump is incomplete\. 12 events were lost\..* Use a larger buffer\..*No root reaches 1\.0 KB/,
    );
    assert.equal(await text(page, "h1"), "No suspect, but part of the heap is missing");
    assert.equal(await page.locator(".cell[aria-label='[unreachable], 1.0 KB']").count(), 1);
    assert.ok(await page.locator("#growth").isHidden());
    await page.setViewportSize({ width: 340, height: 400 });
    await page.click("#sections >> text=Types");
    assert.ok(((await page.locator("#chips >> text=Incomplete").boundingBox())?.y ?? -1) >= 0);
    await page.click("#type-table a[title='Lost']");
    await page.click("#details >> text=Incomplete");
    assert.equal(await page.evaluate(() => scrollY), 0);
}

/** @param {Page} page */
async function longPath(page) {
    const steps = () => texts(page, ".suspect-card .path li");
    assert.deepEqual((await steps()).slice(-3), ["Store look here × 1", "Item[] × 1", "Item × 2,000"]);
    assert.ok((await steps()).length < 10);
    await page.click(".suspect-card .gap button");
    assert.deepEqual((await steps()).slice(15, 18), ["Layer14 × 1", "Layer15 × 1", "Layer16 × 1"]);
    assert.match(await text(page, "#warnings"), /Not every dump records its time/);
}

/** @param {Page} page */
async function emptyHeap(page) {
    assert.match(await text(page, "main"), /No suspect in these 2 dumps.*Unverified.*Live heap 0 B/);
    assert.doesNotMatch(await text(page, "main"), /NaN|undefined|Infinity/);
    await page.click(".cell");
    await press(page, "ArrowDown", "Enter", "Escape");
}

/** @param {Page} page */
async function folding(page) {
    assert.match(
        await text(page, "#notes"),
        /The largest [\d,]+ of 100,001 types are listed\. The other [\d,]+ take .*Shortened for length/,
    );
    assert.ok((await page.locator(".cell.folded").count()) > 0);
    await page.locator("#type-table tbody a").nth(1).click();
    await page.setViewportSize({ width: 340, height: 700 });
    await expectNoSidewaysScroll(page);
}

/**
 * Even script that had got into the page could not make markup of text, or reach a server of the test's own.
 * @param {Page} page
 */
async function policy(page) {
    let connections = 0;
    const server = http.createServer((_, response) => response.end()).on("connection", () => connections++);
    await once(server.listen(0, "127.0.0.1"), "listening");
    const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
    try {
        await assert.rejects(
            page.evaluate(() => (document.body.innerHTML = "<b>bold</b>")),
            /TrustedHTML/,
        );
        await assert.rejects(
            page.evaluate((url) => fetch(url, { mode: "no-cors" }), `http://127.0.0.1:${port}/`),
        );
        await assert.rejects(
            page.evaluate((src) => Object.assign(new Image(), { src }).decode(), `http://127.0.0.1:${port}/`),
        );
        assert.equal(connections, 0);
    } finally {
        server.close().closeAllConnections();
    }
}

module.exports = {
    firstScreen,
    growth,
    typeTable,
    zoom,
    keyboard,
    themesAndWidths,
    namesStayText,
    incomplete,
    longPath,
    emptyHeap,
    folding,
    policy,
};
