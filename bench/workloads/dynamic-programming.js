// Measures table filling: the edit distance between names, and a knapsack of projects under a budget.
"use strict";
let seed = 42;
function random() { // seed * 16807 % 2147483647 by Schrage's method, which stays in 32-bit integers
  const high = (seed / 127773) | 0;
  const x = 16807 * (seed - high * 127773) - 2836 * high;
  return seed = x + ((x >> 31) & 2147483647);
}

function editDistance(a, b) {
  let previous = new Array(b.length + 1).fill(0), current = previous.slice();
  for (let j = 0; j <= b.length; j++) previous[j] = j;
  for (let i = 0; i < a.length; i++) {
    const letter = a.charCodeAt(i);
    current[0] = i + 1;
    for (let j = 0; j < b.length; j++) {
      const change = previous[j] + (letter === b.charCodeAt(j) ? 0 : 1);
      current[j + 1] = Math.min(change, previous[j + 1] + 1, current[j] + 1);
    }
    [previous, current] = [current, previous];
  }
  return previous[b.length];
}

function bestReturn(projects, budget) {
  const best = new Array(budget + 1).fill(0);
  for (const { cost, gain } of projects) {
    for (let left = budget; left >= cost; left--) best[left] = Math.max(best[left], best[left - cost] + gain);
  }
  return best[budget];
}

function main(rounds) {
  let distances = 0, gains = 0;
  for (let pass = 0; pass < rounds; pass++) {
    const projects = [];
    for (let n = 0; n < 40; n++) {
      const codes = [];
      for (let k = 20 + random() % 40; k > 0; k--) codes.push(97 + random() % 6);
      projects.push({ name: String.fromCharCode(...codes), cost: 20 + random() % 300, gain: random() % 1000 });
    }
    for (let n = 1; n < 40; n++) distances += editDistance(projects[n - 1].name, projects[n].name);
    gains += bestReturn(projects, 3000);
  }
  console.log(`${distances} ${gains}`);
}
main(parseInt(process.argv[2], 10));
