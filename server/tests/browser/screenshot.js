// Makes docs/review.png.
"use strict";

const path = require("node:path");

const { proposeReversion } = require("./pricing.js");
const { ROOT, Site } = require("./site.js");

async function capture(site) {
  await site.start();
  const review = proposeReversion(site);
  site.argot("rex", "review", "comment", review, "lib/curves:4", "-m", "Does three years fit the long end too?");
  site.argot("alice", "review", "comment", review, "--reply", "1", "-m", "Yes: within 2 basis points out to 30 years.");
  site.argot("rex", "review", "approve", review);
  const page = await site.visit("rae", `/reviews/${review}`, { viewport: { width: 1240, height: 1000 } });
  await page.getByText("2 tests passed").waitFor();
  await page.keyboard.press("s");
  await page.screenshot({ path: path.join(ROOT, "docs/review.png") });
}

const site = new Site();
capture(site).finally(() => site.stop());
