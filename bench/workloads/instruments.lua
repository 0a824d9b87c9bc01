-- Measures polymorphic method calls: a shuffled portfolio of four types of instrument, valued in many scenarios.
local max, min = math.max, math.min

local seed = 42
local function random()
  seed = seed * 16807 % 2147483647
  return seed
end

local function class()
  local methods = {}
  methods.__index = methods
  return methods
end

local Market, Deposit, Forward, Option, Bond = class(), class(), class(), class(), class()
function Market:discount(years) return 1.0 / (1.0 + self.rate * years) end
function Deposit:value(m) return self.amount * m:discount(self.years) end
function Forward:value(m) return m.spot - self.strike * m:discount(self.years) end
function Option:payoff(spot) return max(self.is_call and spot - self.strike or self.strike - spot, 0.0) end
function Option:value(m) return self:payoff(m.spot) * m:discount(self.years) end
function Bond:value(m)
  local total = 100.0 * m:discount(self.years)
  for year = 1, self.years do total = total + self.coupon * m:discount(year) end
  return total
end

local scenarios = tonumber(arg[1])
local portfolio = {}
for n = 0, 999 do
  local kind = random() % 4
  local level = 80.5 + random() % 40
  local years = 1 + random() % 5
  if kind == 0 then
    portfolio[n + 1] = setmetatable({amount = level, years = years}, Deposit)
  elseif kind == 1 then
    portfolio[n + 1] = setmetatable({strike = level, years = years}, Forward)
  elseif kind == 2 then
    portfolio[n + 1] = setmetatable({is_call = n % 2 == 0, strike = level, years = years}, Option)
  else
    portfolio[n + 1] = setmetatable({coupon = level / 25.0, years = years}, Bond)
  end
end
local total, worst = 0.0, math.huge
for _ = 1, scenarios do
  local rate = 0.08 * random() / 2147483647
  local scenario = setmetatable({rate = rate, spot = 70.0 + 60.0 * random() / 2147483647}, Market)
  local value = 0.0
  for i = 1, #portfolio do value = value + portfolio[i]:value(scenario) end
  total = total + value
  worst = min(worst, value)
end
print(string.format("%.4f %.4f", total / scenarios, worst))
