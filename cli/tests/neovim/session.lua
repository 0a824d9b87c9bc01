-- A session in headless Neovim, set up as docs/commands/editors.md says, with `argot` on the PATH:
--     nvim --clean --headless -l cli/tests/neovim/session.lua
-- luacheck: globals vim

local root = vim.fn.tempname() .. "/désk 1"
vim.env.ARGOT_CACHE, vim.env.XDG_CONFIG_HOME, vim.env.ARGOT_TOKEN = root .. "/.cache", root .. "/.config", nil

local function write(name, lines)
    vim.fn.mkdir(vim.fs.dirname(root .. "/" .. name), "p")
    vim.fn.writefile(lines, root .. "/" .. name)
end

local function same(found, expected)
    assert(vim.deep_equal(found, expected), vim.inspect({ found = found, expected = expected }))
end

local function eventually(look, expected)
    vim.wait(30000, function() return vim.deep_equal(look(), expected) end, 10)
    same(look(), expected)
end

local function line(number)
    return vim.fn.getline(number)
end

local function move_to(text)
    vim.fn.cursor(1, 1)
    assert(vim.fn.search("\\V" .. text, "c") > 0, text)
end

local function under_cursor(length)
    return vim.fn.expand("%:t") .. ": " .. line("."):sub(vim.fn.col("."), vim.fn.col(".") + length - 1)
end

local function marked()
    return vim.tbl_map(function(it) return line(it.lnum + 1):sub(it.col + 1, it.end_col) end, vim.diagnostic.get(0))
end

local function floating_text()
    local window = vim.b.lsp_floating_preview
    local is_shown = window and vim.api.nvim_win_is_valid(window)
    return is_shown and table.concat(vim.api.nvim_buf_get_lines(vim.api.nvim_win_get_buf(window), 0, -1, true), "|")
end

local function listed(request)
    local items
    request({ on_list = function(list) items = list.items end })
    eventually(function() return items ~= nil end, true)
    local function place(it) return ("%s:%d:%d"):format(vim.fs.basename(it.filename), it.lnum, it.col) end
    return vim.tbl_map(place, items)
end

write("argot.toml", {})
write("lib/curves.argot", {
    "\239\187\191/* 😀 */ Flat Curve = Func(Rate, Today = Null) { {Rate: Rate, Today: Today} };\r",
    "// Raises the rate.\r",
    "Shift Up = Func(Curve) { Flat Curve(Curve.Rate + 1) };\r",
})
write("main.argot", {
    'Curves = Link("lib/curves");',
    'Standard = Link("std/curves");',
    'Spot Préis = Curves.flat  curve(0.05);',
    'Print("😀é",Curves.Shift Up(Spot Préis), Standard.Bootstrap);',
})

vim.filetype.add({ extension = { argot = "argot" } })
vim.lsp.config("argot", { cmd = { "argot", "lsp" }, filetypes = { "argot" }, root_markers = { "argot.toml" } })
vim.lsp.enable("argot")
vim.cmd.edit(vim.fn.fnameescape(root .. "/main.argot"))
eventually(function() return #vim.lsp.get_clients({ bufnr = 0 }) end, 1)
local client, main = vim.lsp.get_clients()[1], vim.api.nvim_get_current_buf()

local function ask(method)
    return client:request_sync(method, vim.lsp.util.make_position_params(0, client.offset_encoding), 30000).result
end

-- Formatting.
vim.lsp.buf.format({ timeout_ms = 30000 })
same(line(4), 'Print("😀é", Curves.Shift Up(Spot Préis), Standard.Bootstrap);')

-- Errors as you type, completion of a name with spaces, and signature help in the open call.
vim.o.virtualedit = "onemore"
vim.fn.append(4, 'Print("𐐀", Curves.Flat Curve(1, spot p')
eventually(marked, { "(" })
vim.fn.cursor(5, #line(5) + 1)
vim.lsp.util.apply_text_edits({ ask("textDocument/completion").items[1].textEdit }, main, client.offset_encoding)
same(line(5), 'Print("𐐀", Curves.Flat Curve(1, Spot Préis')
local help, active = vim.lsp.util.convert_signature_help_to_markdown_lines(ask("textDocument/signatureHelp"))
same(help[1]:sub(active[2], active[4] - 1), "Today = Null")

-- From here on, the last line stays half-written. Hover.
move_to("Shift Up")
vim.lsp.buf.hover()
eventually(floating_text, "```argot|Shift Up(Curve)|```||Raises the rate.")

-- Semantic highlighting.
local function colour(text)
    move_to(text)
    local token = (vim.lsp.semantic_tokens.get_at_pos() or {})[1]
    return token and token.type .. " " .. line("."):sub(token.start_col + 1, token.end_col)
end
eventually(function() return colour("Shift Up") end, "function Shift Up")
eventually(function() return colour("Préis), S") end, "variable Spot Préis")

-- References and symbols, also in a closed file with CRLF. When Neovim lists a place on such a file's first line, it
-- counts the byte-order mark, which it does not when it edits there. So that one is left to the rename.
move_to("Flat Curve(1")
local references = listed(function(options) vim.lsp.buf.references(nil, options) end)
same(vim.list_slice(references, 2), { "curves.argot:3:26", "main.argot:3:22", "main.argot:5:22" })
same(listed(vim.lsp.buf.document_symbol), { "main.argot:1:1", "main.argot:2:1", "main.argot:3:1" })
same(listed(function(options) vim.lsp.buf.workspace_symbol("sh up", options) end), { "curves.argot:3:1" })

-- A linked file changes on disk.
write("extra.argot", { "Old = Const(1);" })
vim.fn.append(2, 'Extra = Link("extra"); Print("😀", Extra.New One);')
eventually(marked, { "New One", "(" })
write("extra.argot", { "New One = Const(1);" })
eventually(marked, { "(" })

-- Go to definition, into the folder and into std. The buffers are dropped, so that the rename meets a closed file.
for _, name in ipairs({ "Shift Up", "Bootstrap" }) do
    move_to(name)
    vim.lsp.buf.definition()
    eventually(function() return under_cursor(#name + 2) end, "curves.argot: " .. name .. " =")
    vim.cmd.bwipeout()
    vim.api.nvim_set_current_buf(main)
end

-- Rename: one that clashes is refused, and another changes every spelling in every file.
local notices = {}
vim.notify = function(text) table.insert(notices, text) end
move_to("Flat Curve(1")
vim.lsp.buf.rename("shift UP")
eventually(function() return table.concat(notices):find("is defined twice") ~= nil end, true)
vim.lsp.buf.rename("Level Curve")
eventually(function() return line(4) end, "Spot Préis = Curves.Level Curve(0.05);")
vim.cmd("silent wall")
same(vim.fn.readfile(root .. "/lib/curves.argot", "b"), {
    "\239\187\191/* 😀 */ Level Curve = Func(Rate, Today = Null) { {Rate: Rate, Today: Today} };\r",
    "// Raises the rate.\r",
    "Shift Up = Func(Curve) { Level Curve(Curve.Rate + 1) };\r",
    "",
})

client:stop()
eventually(function() return #vim.lsp.get_clients() end, 0)
print("The session in Neovim passed.\n")
