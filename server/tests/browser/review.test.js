// The web app in headless Chromium, against the real server. Any complaint in the console fails a test.
"use strict";

const assert = require("node:assert/strict");
const { afterEach, beforeEach, test } = require("node:test");

const axe = require("axe-core");

const { proposeReversion } = require("./pricing.js");
const { Site } = require("./site.js");

let site;

beforeEach(async () => {
  site = new Site();
  await site.start();
});

afterEach(async () => {
  await site.stop();
  assert.deepEqual(site.complaints, []);
});

const button = (page, name) => page.getByRole("button", { name, exact: true });
const sees = (page, text) => page.getByText(text).filter({ visible: true }).first().waitFor();
const focused = (page) => page.locator(":focus").getAttribute("aria-label");

async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

/** The page shows the server's refusal. Chromium notes each such answer in its console, and this takes that note. */
async function isRefused(page, status, words) {
  await page.getByRole("alert").filter({ hasText: words }).waitFor();
  assert.match(site.complaints.pop(), new RegExp(`status of ${status}`));
}

/** Waits for the page that follows an action. */
async function reloaded(page, action) {
  await Promise.all([page.waitForEvent("load"), action()]);
}

async function assertUsable(page) {
  await page.evaluate(axe.source);
  for (const [colorScheme, width] of [["light", 1440], ["dark", 380]]) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 900 });
    const { violations } = await page.evaluate("axe.run({ preload: false })");
    const faults = violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`));
    assert.deepEqual(faults, [], `${page.url()}, ${colorScheme}`);
    assert.equal(await page.evaluate("document.documentElement.scrollWidth"), width, `${page.url()} scrolls sideways`);
  }
}

test("a review goes from the inbox to prod", async () => {
  const review = proposeReversion(site);
  const rae = await site.visit("rae", "/");
  await reloaded(rae, () => press(rae, "j", "Enter"));
  await sees(rae, "needs 2 approvals from quants");
  await sees(rae, "2 tests passed");
  assert.deepEqual(await rae.locator("#dependents a").allTextContents(), ["lib/bonds", "risk/eod", "risk/live"]);
  assert.ok((await rae.locator(".new mark").allTextContents()).includes("continuously"));

  await press(rae, "n", "n");
  assert.equal(await focused(rae), "Comment on removed line 11");
  await press(rae, "p", "j", "j", "j", "j", "j", "k");
  assert.equal(await focused(rae), "Comment on added line 4");
  await press(rae, "c");
  await rae.keyboard.type("Why <b>three</b>?");
  await press(rae, "Control+Enter");
  await rae.locator(".comment", { hasText: "Why <b>three</b>?" }).waitFor();
  await press(rae, "r");
  await rae.keyboard.type("Too soon.");
  await reloaded(rae, () => press(rae, "Control+Enter"));

  const alice = await site.visit("alice", `/reviews/${review}`);
  await sees(alice, "Too soon.");
  await alice.getByText("Reply", { exact: true }).click();
  await alice.getByLabel("Your reply").fill("I will make it four.");
  await button(alice, "Comment").click();
  await alice.locator(".comment", { hasText: "I will make it four." }).waitFor();
  await button(alice, "Promote").click();
  await button(alice, "Promote to prod").click();
  await isRefused(alice, 409, "rae");

  // The update lands between Rae's reading and her approval.
  site.edit("lib/curves.argot", "Const(3.0)", "Const(4.0)");
  site.update(review);
  await press(rae, "a", "Enter");
  await isRefused(rae, 409, "digest");
  await rae.reload();
  await reloaded(rae, () => rae.getByText("Show changes since my last look").click());
  assert.deepEqual(await rae.locator("mark").allTextContents(), ["3", "4"]);
  await reloaded(rae, () => button(rae, "Lift my rejection").click());
  await reloaded(rae, () => press(rae, "a", "Enter"));
  await sees(rae, "approved by rae");

  site.argot("ria", "review", "reject", review, "-m", "Not today.");
  const rex = await site.visit("rex", `/reviews/${review}`);
  await sees(rex, "Outdated");
  await button(rex, "Dismiss").click();
  await rex.getByLabel("Reason for the dismissal").fill("Agreed with Ria.");
  await reloaded(rex, () => button(rex, "Dismiss the rejection").click());
  await reloaded(rex, () => press(rex, "a", "Enter"));
  await reloaded(alice, () => button(alice, "Promote to prod").click());
  assert.match(site.argot("grid", "cat", "prod:lib/curves"), /Const\(4\.0\)/);
  site.argot("grid", "run", "prod:risk/eod");

  await alice.getByRole("link", { name: "Conversation" }).click();
  await sees(alice, "Agreed with Ria.");
  await alice.locator(".facts").getByRole("link", { name: "revision 2" }).click();
  await sees(alice, "Reversion Years");
  await alice.getByRole("link", { name: "Workers" }).click();
  await alice.getByRole("row", { name: /grid.*risk\/eod/ }).waitFor();
  await button(alice, "Sign out").click();
  await alice.goto("/");
  await sees(alice, "Sign in to Argot");
});

test("what was typed outlives a refusal, a lost session and an update", async () => {
  const review = proposeReversion(site);
  const page = await site.visit("bob", `/reviews/${review}`);
  const [long, editor] = ["Long. ".repeat(2000), page.getByLabel("Comment on this line")];
  await sees(page, "2 tests passed");
  await button(page, "Comment on removed line 1").click();
  await editor.fill(long);
  await button(page, "Comment").click();
  await isRefused(page, 413, "shorten it");
  assert.equal(await editor.inputValue(), long);

  await editor.fill("Shorter.");
  await page.context().clearCookies();
  await button(page, "Comment").click();
  await isRefused(page, 401, "session has ended");
  site.edit("lib/curves.argot", "Const(3.0)", "Const(4.0)");
  site.update(review);
  await page.reload();
  await site.signIn(page, "bob");
  await sees(page, "lib/curves, line 1 of version 1");
  await button(page, "Comment").click();
  await page.locator(".comment", { hasText: "Shorter." }).waitFor();
  await page.reload();
  await page.locator(".threads.old", { hasText: "Shorter." }).waitFor();
  assert.equal(await editor.count(), 0);

  await page.getByRole("link", { name: "Conversation" }).click();
  await page.getByLabel("Comment on the whole review").fill("Give it up?");
  await page.reload();
  await reloaded(page, () => button(page, "Comment").click());
  await page.locator(".comment", { hasText: "Give it up?" }).waitFor();
  assert.equal(await page.getByLabel("Comment on the whole review").inputValue(), "");
  const alice = await site.visit("alice", `/reviews/${review}`);
  await button(alice, "Close").click();
  await button(alice, "Close the review").click();
  await alice.locator(".state", { hasText: "Closed" }).waitFor();
});

test("checks refresh while they run", async () => {
  site.write("slow.argot", "Test Forever = Func() { While(True) {} };\n");
  const page = await site.visit("rae", "/");
  await page.goto(`/reviews/${site.propose("Never end")}`);
  await sees(page, "0 of 1 test run");
  await page.getByText("1 of 1 test failed").waitFor({ timeout: 120_000 });
  await sees(page, "Test Forever");
});

test("500 files load as they come into view, in either layout", async () => {
  const write = (value) => {
    const text = `${"// Above.\n".repeat(40)}Value = Const(${value});\nOther = Const(${value});\n`;
    for (let number = 100; number < 600; number++) site.write(`desk/s${number}.argot`, text);
  };
  write(1);
  site.release("Add the desk");
  write(2);
  const page = await site.visit("rae", `/reviews/${site.propose("Change all of it")}`);
  await page.getByRole("link", { name: "s590" }).click();
  const file = page.locator('[data-path="desk/s590"]');
  await page.locator('[data-path="desk/s593"] .line').first().waitFor();
  assert.ok(Math.abs((await file.boundingBox()).y - 54) < 2, "the file stays at the top while those around it load");
  await button(file, "Show the previous 20 lines").click();
  await button(file, "Show 17 unchanged lines").click();
  await button(file, "Comment on new line 1").waitFor();
  assert.ok((await page.locator(".file .lazy").count()) > 400);

  const tops = () => file.locator(".change .line").evaluateAll((lines) => lines.map((line) => line.offsetTop - lines[0].offsetTop));
  assert.deepEqual(await tops(), [0, 0, 20, 20]);
  await press(page, "s");
  assert.deepEqual(await tops(), [0, 40, 20, 60]);
  await press(page, "v");
  await page.reload();
  assert.equal(await button(page, "Unified").getAttribute("aria-pressed"), "true");
  assert.deepEqual(await page.locator(".file.done h2").allTextContents(), ["desk/s590.argot"]);

  await press(page, "/", "S", "3", "3", "Escape", "]", "]");
  assert.equal(await page.locator(".file:visible").count(), 10);
  assert.match(await page.locator(":focus").textContent(), /^desk\/s33\d\.argot$/);
  await press(page, "?");
  await sees(page, "Next or previous file");
});

test("every kind of page is accessible, light and wide or dark and narrow", async () => {
  const review = proposeReversion(site);
  site.argot("rex", "review", "comment", review, "lib/curves:4", "-m", "Is this \u200B right?");
  site.argot("rex", "review", "reject", review, "-m", "Not yet.");
  site.argot("grid", "run", "prod:risk/eod");
  const page = await site.visit("rae", "/");
  const scripts = ["source", "blame", "history", "bytecode", "dependents"].map((view) => `/prod/${view}/lib/curves`);
  for (const address of ["/", `/reviews/${review}`, `/reviews/${review}/conversation`, "/prod", "/revisions/1", "/revisions/1/loads", ...scripts]) {
    await page.goto(address);
    await assertUsable(page);
  }
  await reloaded(page, () => button(page, "Sign out").click());
  await assertUsable(page);
});
