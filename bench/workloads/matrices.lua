-- Measures matrices on nested arrays: a covariance matrix by multiplication, and its Cholesky factor.
local sqrt = math.sqrt
local has_new, new_table = pcall(require, "table.new")
if not has_new then new_table = function() return {} end end

local seed = 42
local function random()
  seed = seed * 16807 % 2147483647
  return seed
end

local function zeros(rows, columns)
  local matrix = new_table(rows, 0)
  for i = 1, rows do
    local row = new_table(columns, 0)
    for j = 1, columns do row[j] = 0.0 end
    matrix[i] = row
  end
  return matrix
end

local function transpose(a)
  local t = zeros(#a[1], #a)
  for i = 1, #a do
    local row = a[i]
    for j = 1, #row do t[j][i] = row[j] end
  end
  return t
end

local function multiply(a, b)
  local columns = #b[1]
  local c = zeros(#a, columns)
  for i = 1, #a do
    local ai, ci = a[i], c[i]
    for k = 1, #b do
      local aik, bk = ai[k], b[k]
      for j = 1, columns do ci[j] = ci[j] + aik * bk[j] end
    end
  end
  return c
end

local function cholesky(a)
  local l = zeros(#a, #a)
  for i = 1, #a do
    local li = l[i]
    for j = 1, i do
      local rest, lj = a[i][j], l[j]
      for k = 1, j - 1 do rest = rest - li[k] * lj[k] end
      li[j] = i == j and sqrt(rest) or rest / lj[j]
    end
  end
  return l
end

local rounds = tonumber(arg[1])
local total = 0.0
for _ = 1, rounds do
  local returns = zeros(120, 60)
  for day = 1, 120 do
    for asset = 1, 60 do returns[day][asset] = random() / 2147483647 - 0.5 end
  end
  local last, sum = cholesky(multiply(transpose(returns), returns))[60], 0.0
  for j = 1, #last do sum = sum + last[j] end
  total = total + sum
end
print(string.format("%.6f", total))
