// Measures text handling: split a CSV file, clean and parse its cells, count words, and join the result.
"use strict";
let seed = 42;
function random() { // seed * 16807 % 2147483647 by Schrage's method, which stays in 32-bit integers
  const high = (seed / 127773) | 0;
  const x = 16807 * (seed - high * 127773) - 2836 * high;
  return seed = x + ((x >> 31) & 2147483647);
}

function clean(text, counts) {
  const lines = [];
  for (const line of text.split("\n")) {
    if (line.startsWith("#")) continue;
    const cells = line.split(",");
    const currency = cells[1].trim().toUpperCase();
    const amount = parseInt(cells[2], 10);
    for (const word of cells[3].split(" ")) counts.set(word, (counts.get(word) ?? 0) + 1);
    lines.push(cells[0] + ";" + currency + ";" + amount * 100);
  }
  return lines.join("\n");
}

function main(rounds) {
  const currencies = [" usd", "eur ", " gbp ", "jpy", "chf"];
  const words = ["coupon", "fee", "swap", "reset", "margin", "call", "late", "payment", "netted", "broker", "tax"];
  const source = [];
  for (let n = 0; n < 5000; n++) {
    let line = (n % 50 === 0 ? "#" : "T") + n + "," + currencies[random() % 5];
    line += "," + random() % 100000 + "," + words[random() % 11];
    for (let k = random() % 5; k > 0; k--) line += " " + words[random() % 11];
    source.push(line);
  }
  const text = source.join("\n"), counts = new Map();
  let characters = 0;
  for (let pass = 0; pass < rounds; pass++) characters += clean(text, counts).length;
  console.log(`${characters} ${counts.get("swap")} ${counts.get("tax")}`);
}
main(parseInt(process.argv[2], 10));
