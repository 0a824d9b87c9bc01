// What is evaluated under the pointer. A `|` stands before the character that it is on.
"use strict";
const assert = require("node:assert/strict");
const { test } = require("node:test");
const { placeAt } = require("../src/places.js");

for (const [marked, expected] of [
  ["X = Spot |Price * 2", "Spot Price"],
  ["X = |Größe 2 ;", "Größe 2"],
  ["F(Book.Open Tr|ades[I].Price)", "Book.Open Trades"],
  ["F(Book.Open Trades[I].Pr|ice)", "Book.Open Trades[I].Price"],
  ["Trades[Leg.|First Day].Price", "Leg.First Day"],
  ["Trades[I++].|Price", undefined],
  ["F(X).|Price", undefined],
  ["X |+ 1e9", undefined],
  ["X + 1|e9", undefined],
]) {
  test(marked, () => {
    const line = marked.replace("|", "");
    const found = placeAt(line, marked.indexOf("|"));
    assert.equal(found && line.slice(...found), expected);
  });
}
