// Measures breadth-first search with errors: payments are routed between banks, and some have no route.
"use strict";
let seed = 42;
function random() { // seed * 16807 % 2147483647 by Schrage's method, which stays in 32-bit integers
  const high = (seed / 127773) | 0;
  const x = 16807 * (seed - high * 127773) - 2836 * high;
  return seed = x + ((x >> 31) & 2147483647);
}

class NoRoute extends Error {}

function route(links, from, to, amount) {
  const cameFrom = new Map([[from, from]]), queue = [from];
  for (let next = 0; next < queue.length; next++) {
    let bank = queue[next];
    if (bank === to) {
      const path = [to];
      while (bank !== from) {
        bank = cameFrom.get(bank);
        path.push(bank);
      }
      return path.reverse();
    }
    for (const line of links[bank]) {
      if (line.limit >= amount && !cameFrom.has(line.to)) {
        cameFrom.set(line.to, bank);
        queue.push(line.to);
      }
    }
  }
  throw new NoRoute("cannot reach bank " + to);
}

function main(payments) {
  const banks = 300, links = Array.from({ length: banks }, () => []);
  for (let n = 0; n < banks * 5; n++) links[n % banks].push({ to: random() % banks, limit: random() % 1000 });
  let hops = 0, refused = 0;
  for (let n = 0; n < payments; n++) {
    try {
      hops += route(links, random() % banks, random() % banks, random() % 700).length - 1;
    } catch (error) {
      if (!(error instanceof NoRoute)) throw error;
      refused++;
    }
  }
  console.log(`${hops} ${refused}`);
}
main(parseInt(process.argv[2], 10));
