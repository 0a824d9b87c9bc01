// Measures changing records inside a map: trades are netted by counterparty and currency, day after day.
"use strict";
let seed = 42;
function random() { // seed * 16807 % 2147483647 by Schrage's method, which stays in 32-bit integers
  const high = (seed / 127773) | 0;
  const x = 16807 * (seed - high * 127773) - 2836 * high;
  return seed = x + ((x >> 31) & 2147483647);
}

function exposure(trades, shift) {
  const sets = new Map();
  for (const trade of trades) {
    let set = sets.get(trade.nettingSet);
    if (set === undefined) sets.set(trade.nettingSet, set = { net: 0, gross: 0, count: 0 });
    const value = trade.value + trade.delta * shift;
    set.net += value;
    set.gross += Math.abs(value);
    set.count++;
  }
  let total = 0;
  for (const set of sets.values()) total += Math.max(set.net, 0) + Math.floor(set.gross / (10 * set.count));
  return total;
}

function main(days) {
  const currencies = ["USD", "EUR", "GBP", "JPY"], trades = [];
  for (let n = 0; n < 20000; n++) {
    const nettingSet = "cp" + random() % 250 + "/" + currencies[random() % 4];
    trades.push({ nettingSet, value: random() % 20001 - 10000, delta: random() % 201 - 100 });
  }
  let peak = 0, checksum = 0;
  for (let day = 0; day < days; day++) {
    const today = exposure(trades, random() % 101 - 50);
    peak = Math.max(peak, today);
    checksum = (checksum * 31 + today) % 16777213;
  }
  console.log(`${peak} ${checksum}`);
}
main(parseInt(process.argv[2], 10));
