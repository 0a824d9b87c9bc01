// What a debugger evaluates under the pointer. VS Code by itself would take one word, which may be another variable.
"use strict";

const WORD = String.raw`[\p{L}\p{M}\p{Nd}_]`;
const NAME = String.raw`(?<!${WORD})[\p{L}_]${WORD}*(?:[ \t]+${WORD}+)*`;
// An index holds no call and no operator, so evaluating it changes nothing.
const INDEX = String.raw`\[[\p{L}\p{M}\p{Nd}_ .]+\]`;
const PLACE = new RegExp(String.raw`${NAME}(?:\.${NAME}|${INDEX})*`, "gu");

/**
 * The start and end of the whole name at a column, with the variable, fields and indexes that lead to it.
 * @param {string} line
 * @param {number} column
 * @returns {[number, number] | undefined}
 */
function placeAt(line, column) {
  const place = [...line.matchAll(PLACE)].find((it) => it.index <= column && column < it.index + it[0].length);
  // A field of a call's result cannot be had without the call.
  if (!place || line[place.index - 1] === ".") {
    return undefined;
  }
  const before = line.slice(place.index, column);
  const open = before.lastIndexOf("[");
  if (open > before.lastIndexOf("]")) {
    const start = place.index + open + 1;
    const inner = placeAt(line.slice(start), column - start);
    return inner && [start + inner[0], start + inner[1]];
  }
  const rest = line.slice(column, place.index + place[0].length);
  return rest.search(/[.[]/) === 0 ? undefined : [place.index, column + rest.search(/[.[]|$/)];
}

module.exports = { placeAt };
