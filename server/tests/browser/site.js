// A real server in a temporary folder, its users, and a real browser for each of them.
"use strict";

const { execFileSync, spawn } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { createInterface } = require("node:readline");

const { chromium } = require("playwright-core");

const ROOT = path.resolve(__dirname, "../../..");
const ARGOT = path.resolve(process.env.ARGOT ?? path.join(ROOT, "target/debug/argot"));
const ROLES = { alice: "developer", bob: "developer", rae: "reviewer", rex: "reviewer", ria: "reviewer", grid: "worker" };

class Site {
  /** What the browser complained of: errors in the script, breaches of the content policy, and failed requests. */
  complaints = [];
  tokens = {};

  /** Starts the server alone. */
  async serve() {
    this.folder = fs.mkdtempSync(path.join(os.tmpdir(), "argot-browser-"));
    const serve = ["serve", "--data", "data", "--listen", "127.0.0.1:0"];
    this.server = spawn(ARGOT, serve, { cwd: this.folder, stdio: ["ignore", "pipe", "ignore"] });
    await once(this.server, "spawn");
    for await (const line of createInterface(this.server.stdout)) {
      this.address = line.replace("Listening on ", "");
      break;
    }
    this.tokens.admin = fs.readFileSync(path.join(this.folder, "data/admin.token"), "utf8").trim();
    for (const [name, role] of Object.entries(ROLES)) this.tokens[name] = this.argot("admin", "user", "add", name, "--role", role);
  }

  async start() {
    await this.serve();
    // Chromium's sandbox does not start for root.
    this.browser = await chromium.launch({ executablePath: findChromium(), chromiumSandbox: process.getuid() !== 0 });
    return this;
  }

  async stop() {
    await this.browser?.close();
    if (this.server?.kill()) await once(this.server, "exit");
    fs.rmSync(this.folder, { recursive: true });
  }

  /** Runs a command in the working folder, and gives its output. */
  argot(user, ...words) {
    return execFileSync(ARGOT, words, { ...this.as(user), encoding: "utf8", stdio: "pipe", maxBuffer: Infinity }).trim();
  }

  /** The folder and the environment of a user's commands. */
  as(user) {
    const [cwd, home] = [path.join(this.folder, "work"), path.join(this.folder, "home")];
    fs.mkdirSync(cwd, { recursive: true });
    return { cwd, env: { HOME: home, ARGOT_CACHE: home, ARGOT_SERVER: this.address, ARGOT_TOKEN: this.tokens[user] } };
  }

  write(file, text) {
    const place = path.join(this.folder, "work", file);
    fs.mkdirSync(path.dirname(place), { recursive: true });
    fs.writeFileSync(place, text);
  }

  edit(file, before, after) {
    const text = fs.readFileSync(path.join(this.folder, "work", file), "utf8");
    if (!text.includes(before)) throw new Error(`${file} does not hold ${before}`);
    this.write(file, text.replace(before, after));
  }

  /** Alice pushes the folder and opens a review of it, whose number this gives. */
  propose(title, ...paths) {
    this.argot("alice", "push", ".");
    return this.argot("alice", "review", "open", "-m", title, ...paths);
  }

  update(review) {
    this.argot("alice", "push", ".");
    this.argot("alice", "review", "update", review);
  }

  release(title, ...paths) {
    const review = this.propose(title, ...paths);
    for (const reviewer of ["rae", "rex"]) this.argot(reviewer, "review", "approve", review);
    return this.argot("alice", "review", "promote", review);
  }

  /** A browser of the user's own, which signs in on its way to an address. */
  async visit(user, address, options = {}) {
    const page = await this.browser.newPage({ baseURL: this.address, viewport: { width: 1440, height: 900 }, ...options });
    page.on("console", (message) => {
      // Chromium may say this of a closed dialog's `autofocus` when a URL has a fragment. That applies only on opening.
      if (!message.text().startsWith("Autofocus processing was blocked")) this.complaints.push(message.text());
    });
    page.on("pageerror", (error) => this.complaints.push(String(error)));
    await page.goto(address);
    await this.signIn(page, user);
    return page;
  }

  async signIn(page, user) {
    await page.getByLabel("Token").fill(this.tokens[user]);
    await page.keyboard.press("Enter");
    await page.waitForURL((url) => url.pathname !== "/sign-in");
  }
}

function findChromium() {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const places = process.env.PATH.split(path.delimiter).flatMap((folder) => names.map((name) => path.join(folder, name)));
  const found = places.find((place) => fs.existsSync(place));
  if (!found) throw new Error(`none of ${names.join(", ")} is on the PATH; install Chromium`);
  return found;
}

module.exports = { ARGOT, ROOT, Site };
