-- Measures changing records inside a map: trades are netted by counterparty and currency, day after day.
local abs, floor, max = math.abs, math.floor, math.max

local seed = 42
local function random()
  seed = seed * 16807 % 2147483647
  return seed
end

local function exposure(trades, shift)
  local sets = {}
  for i = 1, #trades do
    local trade = trades[i]
    local set = sets[trade.netting_set]
    if not set then
      set = {net = 0, gross = 0, count = 0}
      sets[trade.netting_set] = set
    end
    local value = trade.value + trade.delta * shift
    set.net = set.net + value
    set.gross = set.gross + abs(value)
    set.count = set.count + 1
  end
  local total = 0
  for _, set in pairs(sets) do total = total + max(set.net, 0) + floor(set.gross / (10 * set.count)) end
  return total
end

local days = tonumber(arg[1])
local currencies = {"USD", "EUR", "GBP", "JPY"}
local trades = {}
for n = 1, 20000 do
  local party = random() % 250
  local name = "cp" .. party .. "/" .. currencies[random() % 4 + 1]
  local value = random() % 20001 - 10000
  trades[n] = {netting_set = name, value = value, delta = random() % 201 - 100}
end
local peak, checksum = 0, 0
for _ = 1, days do
  local today = exposure(trades, random() % 101 - 50)
  peak = max(peak, today)
  checksum = (checksum * 31 + today) % 16777213
end
print(string.format("%d %d", peak, checksum))
