// The grammar, run by the engine that VS Code uses.
"use strict";
const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");
const { test } = require("node:test");
const oniguruma = require("vscode-oniguruma");
const textmate = require("vscode-textmate");

const ROOT = path.join(__dirname, "../../..");

const grammar = new textmate.Registry({
  onigLib: oniguruma.loadWASM(fs.readFileSync(require.resolve("vscode-oniguruma/release/onig.wasm"))).then(() => oniguruma),
  loadGrammar: async () => require("../argot.tmLanguage.json"),
}).loadGrammar("source.argot");

// Each stretch that has a scope, as its text and its innermost scope.
async function scopes(text) {
  const found = [];
  let state = textmate.INITIAL;
  for (const line of text.split(/\r?\n/)) {
    const { tokens, ruleStack } = (await grammar).tokenizeLine(line, state);
    for (const { startIndex, endIndex, scopes } of tokens.filter((token) => token.scopes.length > 1)) {
      found.push([line.slice(startIndex, endIndex), scopes.at(-1).replace(/\.argot$/, "")]);
    }
    state = ruleStack;
  }
  return found;
}

// A text, and scopes that must be among its own.
const CASES = [
  ["Present Value = func(Leg 2) {}", { "Present Value": "entity.name.function", func: "storage.type", "Leg 2": "variable.other" }],
  ['Curves = Link("lib/curves")', { Curves: "entity.name.namespace", "lib/curves": "string.quoted.double" }],
  ["Days = Const(365); Point = Type(X)", { Days: "variable.other.constant", 365: "constant.numeric", Point: "entity.name.type" }],
  ["For  Each(X, Y) {} ELSE IF(Z) {} Try {", { "For  Each": "keyword.control", "ELSE IF": "keyword.control", Try: "keyword.control" }],
  ["While = 3; Price If(X); Iffy(1)", { While: "variable.other", "Price If": "entity.name.function", Iffy: "entity.name.function" }],
  ["Is True || True Value || null", { "Is True": "variable.other", "True Value": "variable.other", null: "constant.language" }],
  ["Leg.If(1).Größe 2", { If: "entity.name.function.member", "Größe 2": "variable.other.property" }],
  ["[1_000, 0xFF, .5, 1e-9]", { "1_000": "constant.numeric", "0xFF": "constant.numeric", ".5": "constant.numeric", "1e-9": "constant.numeric" }],
  ['"a\\u{202E}\\q // b"', { "\\u{202E}": "constant.character.escape", "\\q": "invalid.illegal.escape", " // b": "string.quoted.double" }],
  ['`a\n\\n"\n` + X', { '\\n"': "string.quoted.other.raw", X: "variable.other" }],
  ['$"{{ {PV:>14,.2f} end"', { "{{": "constant.character.escape", PV: "variable.other", ":>14,.2f": "constant.other.placeholder", " end": "string.interpolated" }],
  ['$"{A ? B : C} {F({X: 1})} end"', { C: "variable.other", 1: "constant.numeric", " end": "string.interpolated" }],
  ['"open\n$"{open\nX', { X: "variable.other" }],
  ['#!/usr/bin/env argot\n/* a\n"b\n*/ X // c', { "#!/usr/bin/env argot": "comment.line.shebang", '"b': "comment.block", "// c": "comment.line.double-slash" }],
];

for (const [text, expected] of CASES) {
  test(JSON.stringify(text), async () => {
    const found = new Map(await scopes(text));
    assert.deepEqual(Object.fromEntries(Object.keys(expected).map((part) => [part, found.get(part)])), expected);
  });
}

test("real scripts hold nothing invalid, and leave nothing open", async () => {
  const files = execFileSync("git", ["ls-files", "std/*.argot", "examples/*.argot"], { cwd: ROOT, encoding: "utf8" }).trim().split("\n");
  assert.ok(files.length > 10);
  for (const file of files) {
    const found = await scopes(`${fs.readFileSync(path.join(ROOT, file), "utf8")}\n42`);
    assert.deepEqual(found.filter(([, scope]) => scope.startsWith("invalid")), [], file);
    assert.deepEqual(found.at(-1), ["42", "constant.numeric"], file);
  }
});
