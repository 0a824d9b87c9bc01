-- Measures a binary heap of records, as the queue of a simulation in which each event schedules another.
local floor = math.floor

local seed = 42
local function random()
  seed = seed * 16807 % 2147483647
  return seed
end

local function push(heap, event)
  local i = #heap + 1
  while i > 1 do
    local parent = floor(i / 2)
    if heap[parent].time <= event.time then break end
    heap[i] = heap[parent]
    i = parent
  end
  heap[i] = event
end

local function take_first(heap)
  local count = #heap - 1
  local first, last = heap[1], heap[count + 1]
  heap[count + 1] = nil
  if count == 0 then return first end
  local i = 1
  while 2 * i <= count do
    local child = 2 * i
    if child < count and heap[child + 1].time < heap[child].time then child = child + 1 end
    if last.time <= heap[child].time then break end
    heap[i] = heap[child]
    i = child
  end
  heap[i] = last
  return first
end

local events = tonumber(arg[1])
local queue = {}
for id = 0, 4999 do push(queue, {time = random() / 2147483647, source = id}) end
local checksum = 0
for _ = 1, events do
  local event = take_first(queue)
  checksum = (checksum * 31 + event.source) % 16777213
  push(queue, {time = event.time + random() / 2147483647, source = event.source})
end
print(string.format("%d %.6f", checksum, queue[1].time))
