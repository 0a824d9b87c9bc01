// Measures a report on records: filter them, group them by a String, and sort each group and the totals.
"use strict";
let seed = 42;
function random() { // seed * 16807 % 2147483647 by Schrage's method, which stays in 32-bit integers
  const high = (seed / 127773) | 0;
  const x = 16807 * (seed - high * 127773) - 2836 * high;
  return seed = x + ((x >> 31) & 2147483647);
}

function report(trades, floorPrice) {
  const byDesk = new Map();
  for (const trade of trades) {
    if (trade.price < floorPrice) continue;
    const group = byDesk.get(trade.desk);
    if (group) group.push(trade);
    else byDesk.set(trade.desk, [trade]);
  }
  const rows = [];
  for (const [desk, group] of byDesk) {
    group.sort((a, b) => b.quantity * b.price - a.quantity * a.price);
    const total = group.reduce((sum, t) => sum + t.quantity * t.price, 0);
    rows.push({ desk, total, largest: group[0].id, median: group[group.length >> 1].id });
  }
  return rows.sort((a, b) => a.total - b.total);
}

function main(rounds) {
  const trades = [];
  for (let id = 0; id < 20000; id++) {
    const desk = "desk-" + random() % 40;
    const quantity = 1 + random() % 500;
    trades.push({ id, desk, quantity, price: 50 + 100 * random() / 2147483647 });
  }
  let checksum = 0, rows;
  for (let pass = 0; pass < rounds; pass++) {
    rows = report(trades, 50 + pass % 30);
    for (const row of rows) checksum = (checksum * 31 + row.largest + row.median) % 16777213;
  }
  console.log(`${checksum} ${rows[0].desk} ${rows[0].total.toFixed(2)}`);
}
main(parseInt(process.argv[2], 10));
