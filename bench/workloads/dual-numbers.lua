-- Measures operator methods on small instances: an annuity's value and rate risk by automatic differentiation.
local Dual = {}
local function dual(value, slope) return setmetatable({value = value, slope = slope}, Dual) end
function Dual.__add(a, b) return dual(a.value + b.value, a.slope + b.slope) end
function Dual.__sub(a, b) return dual(a.value - b.value, a.slope - b.slope) end
function Dual.__mul(a, b) return dual(a.value * b.value, a.slope * b.value + a.value * b.slope) end
function Dual.__div(a, b)
  local ratio = a.value / b.value
  return dual(ratio, (a.slope - ratio * b.slope) / b.value)
end

local function constant(x) return dual(x, 0.0) end

local function annuity(rate, payments, fee)
  local one = constant(1.0)
  local discount, total = one, constant(0.0)
  for i = 1, #payments do
    discount = discount / (one + rate)
    total = total + (constant(payments[i]) - fee * rate) * discount
  end
  return total
end

local rounds = tonumber(arg[1])
local payments = {}
for year = 0, 39 do payments[year + 1] = 100.0 + 2.5 * year end
local book = constant(0.0)
for n = 0, rounds - 1 do book = book + annuity(dual(0.01 + n % 500 / 10000, 1.0), payments, constant(15.0)) end
print(string.format("%.6f %.6f", book.value / rounds, book.slope / rounds))
