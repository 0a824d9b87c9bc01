// The web pages' script is modules that a browser runs. The rest, the browser test and the benchmarks' twins, Node runs.
"use strict";
const globals = require("globals");

const PAGES = ["server/src/web/assets/*.js"];

module.exports = [
  require("@eslint/js").configs.recommended,
  { files: PAGES, languageOptions: { sourceType: "module", globals: globals.browser } },
  { ignores: PAGES, languageOptions: { sourceType: "commonjs", globals: globals.node } },
];
