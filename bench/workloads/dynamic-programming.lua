-- Measures table filling: the edit distance between names, and a knapsack of projects under a budget.
local byte, char, max, min = string.byte, string.char, math.max, math.min

local seed = 42
local function random()
  seed = seed * 16807 % 2147483647
  return seed
end

local function edit_distance(a, b)
  local previous, current = {}, {}
  for j = 0, #b do previous[j] = j end
  for i = 1, #a do
    local letter = byte(a, i)
    current[0] = i
    for j = 1, #b do
      local change = previous[j - 1] + (letter == byte(b, j) and 0 or 1)
      current[j] = min(change, previous[j] + 1, current[j - 1] + 1)
    end
    previous, current = current, previous
  end
  return previous[#b]
end

local function best_return(projects, budget)
  local best = {}
  for left = 0, budget do best[left] = 0 end
  for i = 1, #projects do
    local cost, gain = projects[i].cost, projects[i].gain
    for left = budget, cost, -1 do best[left] = max(best[left], best[left - cost] + gain) end
  end
  return best[budget]
end

local rounds = tonumber(arg[1])
local distances, gains = 0, 0
for _ = 1, rounds do
  local projects = {}
  for n = 1, 40 do
    local letters = {}
    for k = 1, 20 + random() % 40 do letters[k] = char(97 + random() % 6) end
    local cost = 20 + random() % 300
    projects[n] = {name = table.concat(letters), cost = cost, gain = random() % 1000}
  end
  for n = 2, 40 do distances = distances + edit_distance(projects[n - 1].name, projects[n].name) end
  gains = gains + best_return(projects, 3000)
end
print(string.format("%d %d", distances, gains))
