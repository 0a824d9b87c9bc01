// Measures polymorphic method calls: a shuffled portfolio of four types of instrument, valued in many scenarios.
"use strict";
let seed = 42;
function random() { // seed * 16807 % 2147483647 by Schrage's method, which stays in 32-bit integers
  const high = (seed / 127773) | 0;
  const x = 16807 * (seed - high * 127773) - 2836 * high;
  return seed = x + ((x >> 31) & 2147483647);
}

class Market {
  constructor(rate, spot) { this.rate = rate; this.spot = spot; }
  discount(years) { return 1 / (1 + this.rate * years); }
}
class Deposit {
  constructor(amount, years) { this.amount = amount; this.years = years; }
  value(m) { return this.amount * m.discount(this.years); }
}
class Forward {
  constructor(strike, years) { this.strike = strike; this.years = years; }
  value(m) { return m.spot - this.strike * m.discount(this.years); }
}
class Option {
  constructor(isCall, strike, years) { this.isCall = isCall; this.strike = strike; this.years = years; }
  payoff(spot) { return Math.max(this.isCall ? spot - this.strike : this.strike - spot, 0); }
  value(m) { return this.payoff(m.spot) * m.discount(this.years); }
}
class Bond {
  constructor(coupon, years) { this.coupon = coupon; this.years = years; }
  value(m) {
    let total = 100 * m.discount(this.years);
    for (let year = 1; year <= this.years; year++) total += this.coupon * m.discount(year);
    return total;
  }
}

function main(scenarios) {
  const portfolio = [];
  for (let n = 0; n < 1000; n++) {
    const kind = random() % 4, level = 80.5 + random() % 40, years = 1 + random() % 5;
    if (kind === 0) portfolio.push(new Deposit(level, years));
    else if (kind === 1) portfolio.push(new Forward(level, years));
    else if (kind === 2) portfolio.push(new Option(n % 2 === 0, level, years));
    else portfolio.push(new Bond(level / 25, years));
  }
  let total = 0, worst = Infinity;
  for (let s = 0; s < scenarios; s++) {
    const scenario = new Market(0.08 * random() / 2147483647, 70 + 60 * random() / 2147483647);
    let value = 0;
    for (let i = 0; i < portfolio.length; i++) value += portfolio[i].value(scenario);
    total += value;
    worst = Math.min(worst, value);
  }
  console.log(`${(total / scenarios).toFixed(4)} ${worst.toFixed(4)}`);
}
main(parseInt(process.argv[2], 10));
