-- Measures general solvers that are given closures: bond yields by secants, and break-even rates by bisection.
local abs = math.abs

local seed = 42
local function random()
  seed = seed * 16807 % 2147483647
  return seed
end

local function secant(f, a, b)
  local at_a = f(a)
  for _ = 1, 50 do
    local at_b = f(b)
    if abs(at_b) < 1e-9 then return b end
    a, at_a, b = b, at_b, b - at_b * (b - a) / (at_b - at_a)
  end
  error("no root found")
end

local function bisect(f, low, high)
  local rising = f(low) < 0.0
  while high - low > 1e-9 do
    local middle = 0.5 * (low + high)
    if (f(middle) < 0.0) == rising then low = middle else high = middle end
  end
  return low
end

local function bond_pricer(coupon, years)
  return function(yield)
    local discount, value = 1.0 / (1.0 + yield), 100.0
    for _ = 1, years do value = (value + coupon) * discount end
    return value
  end
end

local bonds = tonumber(arg[1])
local yields, rates = 0.0, 0.0
for _ = 1, bonds do
  local coupon = 1.0 + random() % 7
  local price_at = bond_pricer(coupon, 2 + random() % 20)
  local quote = 90.0 + 20.0 * random() / 2147483647
  local yield = secant(function(y) return price_at(y) - quote end, 0.02, 0.05)
  yields = yields + yield
  rates = rates + bisect(function(r) return (1.0 + r / 2.0) * (1.0 + r / 2.0) - 1.0 - yield end, -0.5, 0.5)
end
print(string.format("%.4f %.4f", yields, rates))
