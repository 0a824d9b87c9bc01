-- Measures a report on records: filter them, group them by a String, and sort each group and the totals.
local seed = 42
local function random()
  seed = seed * 16807 % 2147483647
  return seed
end

local function by_falling_value(a, b) return a.quantity * a.price > b.quantity * b.price end
local function by_total(a, b) return a.total < b.total end

local function report(trades, floor_price)
  local by_desk = {}
  for i = 1, #trades do
    local trade = trades[i]
    if trade.price >= floor_price then
      local group = by_desk[trade.desk]
      if not group then
        group = {}
        by_desk[trade.desk] = group
      end
      group[#group + 1] = trade
    end
  end
  local rows = {}
  for desk, group in pairs(by_desk) do
    table.sort(group, by_falling_value)
    local total = 0.0
    for i = 1, #group do total = total + group[i].quantity * group[i].price end
    rows[#rows + 1] = {desk = desk, total = total, largest = group[1].id, median = group[math.floor(#group / 2) + 1].id}
  end
  table.sort(rows, by_total)
  return rows
end

local rounds = tonumber(arg[1])
local trades = {}
for id = 0, 19999 do
  local desk = "desk-" .. random() % 40
  local quantity = 1 + random() % 500
  trades[id + 1] = {id = id, desk = desk, quantity = quantity, price = 50.0 + 100.0 * random() / 2147483647}
end
local checksum = 0
local rows
for pass = 0, rounds - 1 do
  rows = report(trades, 50.0 + pass % 30)
  for _, row in ipairs(rows) do checksum = (checksum * 31 + row.largest + row.median) % 16777213 end
end
print(string.format("%d %s %.2f", checksum, rows[1].desk, rows[1].total))
