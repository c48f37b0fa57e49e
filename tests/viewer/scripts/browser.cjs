// Keeps one headless Chromium until its input ends. Each line of input is a JSON array: a report, the name
// of a check in page_*checks.cjs, and its arguments. The answer is a line with a JSON string: what went
// wrong, or "". Whatever the check, the page must log nothing and request nothing but itself.
// Usage: browser.cjs CHROMIUM
const assert = require("node:assert/strict");
const readline = require("node:readline");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

const checks = {
    ...require("./page_checks.cjs"),
    ...require("./page_answer_checks.cjs"),
    ...require("./page_finding_checks.cjs"),
    ...require("./page_view_checks.cjs"),
};

const PATIENCE_MS = Number(process.env.PAGE_TIMEOUT_MS ?? 120_000);

/**
 * @param {import("playwright-core").Page} page
 * @param {string[]} request
 */
async function check(page, [report, name, ...rest]) {
    const address = pathToFileURL(report).href;
    /** @type {string[]} */
    const complaints = [];
    page.setDefaultTimeout(PATIENCE_MS);
    page.on("console", (message) => complaints.push(`console: ${message.text()}`));
    page.on("pageerror", (error) => complaints.push(`error: ${error.stack}`));
    page.on(
        "request",
        (request) => request.url().split("#")[0] === address || complaints.push(`request: ${request.url()}`),
    );
    await page.goto(address);
    assert.deepEqual(complaints, []);
    await checks[/** @type {keyof checks} */ (name)](page, rest);
    // This one provokes the browser's complaints.
    if (name !== "policy") assert.deepEqual(complaints, []);
}

async function main() {
    const browser = await chromium.launch({
        executablePath: process.argv[2],
        chromiumSandbox: process.getuid?.() !== 0,
        timeout: PATIENCE_MS,
        args: [
            "--disable-gpu",
            "--disable-quic",
            "--disable-background-networking",
            "--disable-component-update",
        ],
    });
    const context = await browser.newContext({
        viewport: { width: 1280, height: 800 },
        colorScheme: "light",
    });
    // A window costs far more than a tab, and this page keeps one open.
    await context.newPage();
    for await (const line of readline.createInterface({ input: process.stdin })) {
        const page = await context.newPage();
        const fault = await check(page, JSON.parse(line)).then(
            () => "",
            (error) => String(error.stack),
        );
        await page.close();
        console.log(JSON.stringify(fault));
    }
    await browser.close();
}

main();
