// Measures operator methods on small instances: an annuity's value and rate risk by automatic differentiation.
"use strict";
class Dual {
  constructor(value, slope) {
    this.value = value;
    this.slope = slope;
  }
  add(b) { return new Dual(this.value + b.value, this.slope + b.slope); }
  subtract(b) { return new Dual(this.value - b.value, this.slope - b.slope); }
  multiply(b) { return new Dual(this.value * b.value, this.slope * b.value + this.value * b.slope); }
  divide(b) {
    const ratio = this.value / b.value;
    return new Dual(ratio, (this.slope - ratio * b.slope) / b.value);
  }
}

function constant(x) { return new Dual(x, 0); }

function annuity(rate, payments, fee) {
  const one = constant(1);
  let discount = one, total = constant(0);
  for (let i = 0; i < payments.length; i++) {
    discount = discount.divide(one.add(rate));
    total = total.add(constant(payments[i]).subtract(fee.multiply(rate)).multiply(discount));
  }
  return total;
}

function main(rounds) {
  const payments = Array.from({ length: 40 }, (_, year) => 100 + 2.5 * year);
  let book = constant(0);
  for (let n = 0; n < rounds; n++) book = book.add(annuity(new Dual(0.01 + n % 500 / 10000, 1), payments, constant(15)));
  console.log(`${(book.value / rounds).toFixed(6)} ${(book.slope / rounds).toFixed(6)}`);
}
main(parseInt(process.argv[2], 10));
