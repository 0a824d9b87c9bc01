-- Measures breadth-first search with errors: payments are routed between banks, and some have no route.
local seed = 42
local function random()
  seed = seed * 16807 % 2147483647
  return seed
end

local function route(links, from, to, amount)
  local came_from, queue, count = {[from] = from}, {from}, 1
  local next_bank = 1
  while next_bank <= count do
    local bank = queue[next_bank]
    if bank == to then
      local back, path = {to}, {}
      while bank ~= from do
        bank = came_from[bank]
        back[#back + 1] = bank
      end
      for i = 1, #back do path[i] = back[#back + 1 - i] end
      return path
    end
    local lines = links[bank]
    for i = 1, #lines do
      local line = lines[i]
      if line.limit >= amount and not came_from[line.to] then
        came_from[line.to] = bank
        count = count + 1
        queue[count] = line.to
      end
    end
    next_bank = next_bank + 1
  end
  error({kind = "No Route", message = "cannot reach bank " .. to})
end

local payments = tonumber(arg[1])
local banks, links = 300, {}
for bank = 1, banks do links[bank] = {} end
for n = 0, banks * 5 - 1 do
  local to = random() % banks + 1
  table.insert(links[n % banks + 1], {to = to, limit = random() % 1000})
end
local hops, refused = 0, 0
for _ = 1, payments do
  local from = random() % banks + 1
  local to = random() % banks + 1
  local ok, result = pcall(route, links, from, to, random() % 700)
  if ok then
    hops = hops + #result - 1
  elseif result.kind == "No Route" then
    refused = refused + 1
  else
    error(result)
  end
end
print(string.format("%d %d", hops, refused))
