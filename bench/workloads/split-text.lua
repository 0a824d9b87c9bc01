-- Measures text handling: split a CSV file, clean and parse its cells, count words, and join the result.
local find, sub, match, upper = string.find, string.sub, string.match, string.upper

local seed = 42
local function random()
  seed = seed * 16807 % 2147483647
  return seed
end

local function split(text, separator)
  local parts, count, from = {}, 1, 1
  local at = find(text, separator, from, true)
  while at do
    parts[count] = sub(text, from, at - 1)
    count, from = count + 1, at + 1
    at = find(text, separator, from, true)
  end
  parts[count] = sub(text, from)
  return parts
end

local function clean(text, counts)
  local lines, source = {}, split(text, "\n")
  for i = 1, #source do
    local line = source[i]
    if sub(line, 1, 1) ~= "#" then
      local cells = split(line, ",")
      local currency = upper(match(cells[2], "^%s*(.-)%s*$"))
      local amount = tonumber(cells[3])
      local words = split(cells[4], " ")
      for k = 1, #words do counts[words[k]] = (counts[words[k]] or 0) + 1 end
      lines[#lines + 1] = cells[1] .. ";" .. currency .. ";" .. amount * 100
    end
  end
  return table.concat(lines, "\n")
end

local rounds = tonumber(arg[1])
local currencies = {" usd", "eur ", " gbp ", "jpy", "chf"}
local words = {"coupon", "fee", "swap", "reset", "margin", "call", "late", "payment", "netted", "broker", "tax"}
local source = {}
for n = 0, 4999 do
  local line = (n % 50 == 0 and "#" or "T") .. n .. "," .. currencies[random() % 5 + 1]
  line = line .. "," .. random() % 100000
  line = line .. "," .. words[random() % 11 + 1]
  for _ = 1, random() % 5 do line = line .. " " .. words[random() % 11 + 1] end
  source[n + 1] = line
end
local text = table.concat(source, "\n")
local counts, characters = {}, 0
for _ = 1, rounds do characters = characters + #clean(text, counts) end
print(string.format("%d %d %d", characters, counts.swap, counts.tax))
