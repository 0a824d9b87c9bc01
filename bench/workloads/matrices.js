// Measures matrices on nested arrays: a covariance matrix by multiplication, and its Cholesky factor.
"use strict";
let seed = 42;
function random() { // seed * 16807 % 2147483647 by Schrage's method, which stays in 32-bit integers
  const high = (seed / 127773) | 0;
  const x = 16807 * (seed - high * 127773) - 2836 * high;
  return seed = x + ((x >> 31) & 2147483647);
}

function zeros(rows, columns) {
  return Array.from({ length: rows }, () => new Array(columns).fill(0));
}

function transpose(a) {
  const t = zeros(a[0].length, a.length);
  for (let i = 0; i < a.length; i++) {
    const row = a[i];
    for (let j = 0; j < row.length; j++) t[j][i] = row[j];
  }
  return t;
}

function multiply(a, b) {
  const columns = b[0].length, c = zeros(a.length, columns);
  for (let i = 0; i < a.length; i++) {
    const ai = a[i], ci = c[i];
    for (let k = 0; k < b.length; k++) {
      const aik = ai[k], bk = b[k];
      for (let j = 0; j < columns; j++) ci[j] += aik * bk[j];
    }
  }
  return c;
}

function cholesky(a) {
  const l = zeros(a.length, a.length);
  for (let i = 0; i < a.length; i++) {
    const li = l[i];
    for (let j = 0; j <= i; j++) {
      const lj = l[j];
      let rest = a[i][j];
      for (let k = 0; k < j; k++) rest -= li[k] * lj[k];
      li[j] = i === j ? Math.sqrt(rest) : rest / lj[j];
    }
  }
  return l;
}

function main(rounds) {
  let total = 0;
  for (let pass = 0; pass < rounds; pass++) {
    const returns = zeros(120, 60);
    for (let day = 0; day < 120; day++) {
      for (let asset = 0; asset < 60; asset++) returns[day][asset] = random() / 2147483647 - 0.5;
    }
    total += cholesky(multiply(transpose(returns), returns))[59].reduce((sum, x) => sum + x, 0);
  }
  console.log(total.toFixed(6));
}
main(parseInt(process.argv[2], 10));
