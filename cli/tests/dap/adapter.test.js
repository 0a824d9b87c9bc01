// `argot dap`, driven by the client that VS Code's makers test debug adapters with.
"use strict";

const assert = require("node:assert/strict");
const fs = require("node:fs");
const path = require("node:path");
const { after, afterEach, before, test } = require("node:test");

const { DebugClient } = require("@vscode/debugadapter-testsupport");

const { ARGOT, Site } = require("../../../server/tests/browser/site.js");

const CURVES = `Rate = Const(0.25);
Discount = Func(Years) {
    1 / (1 + Rate * Years)
};
`;
const MAIN = `Curves = Link("lib/curves");
Flows = [{Years: 0, Amount: 10}, {Years: 4, Amount: 100}];
Total Value = 0;
For Each(Flow, Flows) {

    Total Value += Flow.Amount * Curves.Discount(Flow.Years);
}
Print(Total Value, Arguments());
`;
const threadId = 1;
const site = new Site();
const file = (name) => path.join(fs.realpathSync(site.folder), "work", name);
let client;

before(async () => {
  await site.serve();
  site.write("argot.toml", "");
  site.write("lib/curves.argot", CURVES);
  site.write("main.argot", MAIN);
  site.release("The first");
  site.edit("lib/curves.argot", "0.25", "0.50");
  site.release("The second");
  site.write("lib/curves.argot", CURVES);
});
afterEach(() => client.stop());
after(() => site.stop());

async function connect(user = "alice") {
  client = new DebugClient(ARGOT, "dap", "argot", site.as(user));
  client.defaultTimeout = 60_000;
  client.printed = { stdout: "", stderr: "", console: "" };
  client.on("output", ({ body }) => (client.printed[body.category] += body.output));
  await client.start();
}

/** Launches, and leaves the script waiting for `configurationDone`. */
async function launch(attributes, user) {
  await connect(user);
  await Promise.all([client.waitForEvent("initialized"), client.launch(attributes)]);
}

async function launchText(text, attributes = {}) {
  site.write("scratch.argot", text);
  await launch({ program: "scratch.argot", ...attributes });
}

/** Sends a request, and gives the stack of the stop that follows. */
async function stops(command, reason, line) {
  const [stack] = await Promise.all([client.assertStoppedLocation(reason, { line }), client.send(command, { threadId })]);
  return stack.body.stackFrames;
}

async function exitCode(command) {
  const [exited] = await Promise.all([client.waitForEvent("exited"), client.waitForEvent("terminated"), client.send(command, { threadId })]);
  return exited.body.exitCode;
}

const breakAt = async (source, ...breakpoints) => (await client.setBreakpointsRequest({ source, breakpoints })).body.breakpoints;
const evaluate = async (expression, more = {}) => (await client.evaluateRequest({ expression, frameId: 1, ...more })).body;
const inside = async ({ variablesReference }, more = {}) => (await client.variablesRequest({ variablesReference, ...more })).body.variables;
const texts = (variables) => variables.map(({ name, value }) => `${name} = ${value}`);

async function scopes({ id }) {
  const { body } = await client.scopesRequest({ frameId: id });
  return Object.fromEntries(body.scopes.map((scope) => [scope.name, scope]));
}

test("a breakpoint in a linked script is hit, and the frames show their variables", async () => {
  await connect();
  const place = { path: file("lib/curves.argot"), line: 3 };
  await client.hitBreakpoint({ program: file("main.argot"), args: ["--fast", "a b"] }, place, { ...place, column: 5 });
  const [inner, outer] = await stops("continue", "breakpoint", 3);
  assert.deepEqual([inner.name, outer.name, outer.line, outer.source.path], ["Discount", "main body", 6, file("main.argot")]);
  const { Locals, Script } = await scopes(inner);
  assert.deepEqual(texts([...(await inside(Locals)), ...(await inside(Script))]), ["Years = 4", "Rate = 0.25"]);
  const [flows] = await inside((await scopes(outer)).Locals);
  const second = (await inside(flows))[1];
  assert.deepEqual([second.value, second.type, second.evaluateName], ["{Years: 4, Amount: 100}", "Structure", "Flows[1]"]);
  assert.equal((await evaluate("total value * 2", { frameId: outer.id })).result, "20.0");

  await client.setVariableRequest({ ...Locals, name: "Years", value: "Years * 3" });
  assert.equal((await client.setVariableRequest({ ...second, name: "Amount", value: "7" })).body.value, "7");
  assert.equal((await evaluate("Flows[1].Amount", { frameId: outer.id, context: "hover" })).result, "7");
  await assert.rejects(evaluate("Years = 0", { context: "hover" }), /only variables/);
  const [caller] = await stops("stepOut", "step", 6);
  assert.equal(texts(await inside((await scopes(caller)).Locals))[0], "(returned) = 0.25");
  await assert.rejects(inside({ variablesReference: 99 }), /earlier stop/);
  assert.equal(await exitCode("continue"), 0);
  assert.equal(client.printed.stdout, '35.0 ["--fast", "a b"]\n');
});

test("it stops on entry, steps, and keeps the breakpoints that were last sent", async () => {
  await launch({ program: "../main.argot", cwd: file("lib"), stopOnEntry: true });
  const source = { path: file("main.argot") };
  await breakAt(source, { line: 3 });
  const set = await breakAt(source, { line: 5, condition: "Flow.Years > 0" }, { line: 8, condition: "Totl" }, { line: 99 });
  assert.deepEqual(set.map(({ verified, line }) => [verified, line]), [[true, 6], [true, 8], [false, undefined]]);
  await stops("configurationDone", "entry", 2);
  await stops("continue", "breakpoint", 6);
  assert.equal((await evaluate("Flow.Amount")).result, "100");
  assert.equal((await stops("stepIn", "step", 3))[0].source.path, file("lib/curves.argot"));
  await stops("next", "step", 6);
  await stops("next", "step", 4);
  await stops("continue", "breakpoint", 8);
  assert.match(client.printed.console, /condition failed: `Totl` is not a variable/);
});

test("errors stop as the filters say, and an uncaught one fails the run", async () => {
  await launchText('Try { Throw("Margin", "low") } Catch(E) {}\nS = "😀"; S[2];');
  await client.setExceptionBreakpointsRequest({ filters: ["caught", "uncaught"] });
  await stops("configurationDone", "exception", 1);
  assert.deepEqual((await client.exceptionInfoRequest({ threadId })).body, { exceptionId: "Margin", description: "low", breakMode: "always" });
  assert.equal((await stops("continue", "exception", 2))[0].column, 'S = "😀"; S['.length);
  assert.equal(await exitCode("continue"), 1);
  assert.match(client.printed.stderr, /^scratch:2:11: Index: /);
});

test("a hot loop takes new breakpoints, is paused and is ended, and so is an endless expression", async () => {
  await launchText("N = 0;\nWhile(True) {\n    N += 1;\n}");
  await client.configurationDoneRequest();
  await assert.rejects(client.stackTraceRequest({ threadId }), /not stopped/);
  const source = { path: file("scratch.argot") };
  await Promise.all([client.assertStoppedLocation("breakpoint", { line: 3 }), breakAt(source, { line: 3, condition: "N % 1000 == 999" })]);
  await breakAt(source);
  await Promise.all([client.waitForEvent("output").then(() => client.pauseRequest({ threadId })), assert.rejects(evaluate("Print(1); While(True) {}"), /interrupted|stopped/)]);
  assert.equal((await evaluate("N % 1000")).result, "999");
  await client.continueRequest({ threadId });
  await stops("pause", "pause");
  assert.equal(await exitCode("terminate"), 0);
});

test("a script that prints without end can be paused", async () => {
  await launchText('While(True) { Print("again") }');
  await Promise.all([client.waitForEvent("output"), client.configurationDoneRequest()]);
  await stops("pause", "pause", 1);
});

test("a large collection comes in pages, and no text holds a control character", async () => {
  await launchText('Many = Range(0, 1_000_000); Odd = {}; Odd["a"] = "\\u{202E}"; Print("\\u{1B}[2J");\nThrow("\\u{1B}");');
  const [frame] = await stops("configurationDone", "exception", 2);
  const [many, odd] = await inside((await scopes(frame)).Locals);
  assert.equal(many.indexedVariables, 1_000_000);
  assert.deepEqual(texts(await inside(many, { filter: "indexed", start: 999_998, count: 100 })), ["[999998] = 999998", "[999999] = 999999"]);
  assert.deepEqual(await inside(many, { filter: "named" }), []);
  const rest = (await inside(many)).at(-1);
  assert.deepEqual([rest.value, texts(await inside(rest))[0]], ["999000 more", "[1000] = 1000"]);
  assert.deepEqual([odd.value, client.printed.stdout], ['{a: "\\u{202E}"}', "\\u{1B}[2J\n"]);
});

test("stored code shows the source of the revision that runs", async () => {
  await launch({ program: "prod@1:main" }, "grid");
  const { body } = await client.setFunctionBreakpointsRequest({ breakpoints: [{ name: "lib/curves:Discount" }] });
  assert.equal(body.breakpoints[0].line, 3);
  const [{ source }, caller] = await stops("configurationDone", "breakpoint", 3);
  assert.equal(source.name, "prod@1:lib/curves.argot");
  assert.equal((await client.sourceRequest({ source, sourceReference: source.sourceReference })).body.content, CURVES);
  assert.equal((await client.sourceRequest({ sourceReference: caller.source.sourceReference })).body.content, MAIN);
  await client.setFunctionBreakpointsRequest({ breakpoints: [] });
  await breakAt(caller.source, { line: 8 });
  await stops("continue", "breakpoint", 8);
  assert.equal((await evaluate("Total Value")).result, "60.0");
});

test("what another's script prints comes as output, and never as a message", async () => {
  await launch({ program: "dev/alice:main" }, "rae");
  assert.equal(await exitCode("configurationDone"), 0);
  assert.match(client.printed.stdout, /^[\d.]+ \[\]\n$/);
});

test("a local file stands for a stored script only if it is the same", async () => {
  await launch({ program: "prod:main" });
  const [differing] = await breakAt({ path: file("lib/curves.argot") }, { line: 3 });
  assert.deepEqual([differing.verified, differing.message.includes("differs")], [false, true]);
  await breakAt({ path: file("main.argot") }, { line: 8 });
  assert.equal((await stops("configurationDone", "breakpoint", 8))[0].source.path, file("main.argot"));
});

test("a file that is edited in mid-run is shown as it was", async () => {
  await launchText("\uFEFFPrint(1);\r\nPrint(2);\r\n", { stopOnEntry: true });
  assert.equal((await stops("configurationDone", "entry", 1))[0].source.path, file("scratch.argot"));
  site.write("scratch.argot", "\n\nPrint(3);");
  const [{ source }] = await stops("next", "step", 2);
  assert.equal((await client.sourceRequest({ source })).body.content, "Print(1);\nPrint(2);\n");
});

test("one test is debugged", async () => {
  await launchText("Print(1);\nTest Sum = Func() { 1 + 1 == 3 };", { test: "sum", stopOnEntry: true });
  assert.equal((await stops("configurationDone", "entry", 2))[0].name, "Test Sum");
  assert.equal(await exitCode("continue"), 1);
  assert.match(client.printed.stderr, /the test gave False/);
});

test("a run without debugging does not stop", async () => {
  await launchText("Print(1); 1 / 0", { noDebug: true, stopOnEntry: true });
  assert.deepEqual([await exitCode("configurationDone"), client.printed.stdout], [1, "1\n"]);
});

test("a launch that cannot be says why, and the session goes on", async () => {
  await connect();
  site.write("scratch.argot", "Print(Missing);");
  await assert.rejects(client.threadsRequest(), /no script has been launched/);
  await assert.rejects(client.launch({}), /needs the text `program`/);
  await assert.rejects(client.launchRequest({ program: "scratch.argot" }), /scratch.argot:1:7: error: `Missing`/);
  await assert.rejects(client.launchRequest({ program: "main.argot", args: [1] }), /`args` takes only text/);
  await assert.rejects(client.launchRequest({ program: "main.argot", allow: ["disks"] }), /the launch is wrong.*disks/);
  await client.launchRequest({ program: "main.argot" });
  await assert.rejects(client.stepBackRequest({ threadId }), /not supported/);
});
