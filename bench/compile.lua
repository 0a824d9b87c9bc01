-- Compiles each file named, in one process. With --write it replaces each with its bytecode, as `luajit -b` would.
local write = arg[1] == "--write"
for i = write and 2 or 1, #arg do
  local chunk = assert(loadfile(arg[i]))
  if write then
    local file = assert(io.open(arg[i], "wb"))
    assert(file:write(string.dump(chunk, true)))
    assert(file:close())
  end
end
