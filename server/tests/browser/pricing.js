// The example library in prod, under a policy, and a review that changes it.
"use strict";

const fs = require("node:fs");
const path = require("node:path");

const { ROOT } = require("./site.js");

const POLICY = `[groups]
quants = ["rae", "rex"]

[[rule]]
paths = ["lib/**"]
owners = ["quants"]
approvals = 2
`;

const TESTS = `Curves = Link("lib/curves");

Test Flat Curve Has One Rate = Func() { Assert(Curves.Rate At(Curves.Flat(0.03), 7) == 0.03) };

Test Today Is Not Discounted = Func() { Assert(Curves.Discount(Curves.Sloped(0.03, 0.04), 0) == 1.0) };
`;

/** Gives the review's number. */
function proposeReversion(site) {
  fs.cpSync(path.join(ROOT, "examples/pricing"), path.join(site.folder, "work"), { recursive: true });
  site.write("policy.toml", POLICY);
  site.release("Add the pricing library");

  site.edit("lib/curves.argot", "Flat = ", "// How soon a rate nears the long rate.\nReversion Years = Const(3.0);\n\nFlat = ");
  site.edit("lib/curves.argot", "Exp(-Years / 5.0)", "Exp(-Years / Reversion Years)");
  site.edit("lib/curves.argot", "{ (1.0 + Rate At(Curve, Years)) ** -Years }", "{ Exp(-Rate At(Curve, Years) * Years) }");
  site.edit("lib/curves.argot", "compound once a year", "compound continuously");
  site.write("lib/tests/curves.argot", TESTS);
  return site.propose("Compound continuously, and revert sooner");
}

module.exports = { proposeReversion };
