// Measures general solvers that are given closures: bond yields by secants, and break-even rates by bisection.
"use strict";
let seed = 42;
function random() { // seed * 16807 % 2147483647 by Schrage's method, which stays in 32-bit integers
  const high = (seed / 127773) | 0;
  const x = 16807 * (seed - high * 127773) - 2836 * high;
  return seed = x + ((x >> 31) & 2147483647);
}

function secant(f, a, b) {
  let atA = f(a);
  for (let step = 0; step < 50; step++) {
    const atB = f(b);
    if (Math.abs(atB) < 1e-9) return b;
    const next = b - atB * (b - a) / (atB - atA);
    a = b;
    atA = atB;
    b = next;
  }
  throw new Error("no root found");
}

function bisect(f, low, high) {
  const rising = f(low) < 0;
  while (high - low > 1e-9) {
    const middle = 0.5 * (low + high);
    if ((f(middle) < 0) === rising) low = middle;
    else high = middle;
  }
  return low;
}

function bondPricer(coupon, years) {
  return (rate) => {
    const discount = 1 / (1 + rate);
    let value = 100;
    for (let year = 0; year < years; year++) value = (value + coupon) * discount;
    return value;
  };
}

function main(bonds) {
  let yields = 0, rates = 0;
  for (let n = 0; n < bonds; n++) {
    const priceAt = bondPricer(1 + random() % 7, 2 + random() % 20);
    const quote = 90 + 20 * random() / 2147483647;
    const bondYield = secant((y) => priceAt(y) - quote, 0.02, 0.05);
    yields += bondYield;
    rates += bisect((r) => (1 + r / 2) * (1 + r / 2) - 1 - bondYield, -0.5, 0.5);
  }
  console.log(`${yields.toFixed(4)} ${rates.toFixed(4)}`);
}
main(parseInt(process.argv[2], 10));
