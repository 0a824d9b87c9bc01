-- Measures Monte Carlo pricing of a cliquet with floors and a cap: random numbers and maths functions.
local sqrt, log, cos, exp, min, max, pi = math.sqrt, math.log, math.cos, math.exp, math.min, math.max, math.pi

local seed = 42
local function random()
  seed = seed * 16807 % 2147483647
  return seed
end

local function normal()
  local u = random() / 2147483647
  local v = random() / 2147483647
  return sqrt(-2.0 * log(u)) * cos(2.0 * pi * v)
end

local function price(deal, market, paths)
  local dt = deal.years / deal.periods
  local drift = (market.rate - 0.5 * market.vol * market.vol) * dt
  local shock = market.vol * sqrt(dt)
  local total = 0.0
  for _ = 1, paths do
    local spot, coupon = market.spot, 0.0
    for _ = 1, deal.periods do
      local next_spot = spot * exp(drift + shock * normal())
      coupon = coupon + min(max(next_spot / spot - 1.0, deal.local_floor), deal.local_cap)
      spot = next_spot
    end
    total = total + max(coupon, deal.global_floor)
  end
  return deal.notional * exp(-market.rate * deal.years) * total / paths
end

local cliquet = {
  notional = 1000000.0, years = 3.0, periods = 12, local_floor = -0.03, local_cap = 0.05, global_floor = 0.02,
}
print(string.format("%.4f", price(cliquet, {spot = 100.0, rate = 0.03, vol = 0.2}, tonumber(arg[1]))))
