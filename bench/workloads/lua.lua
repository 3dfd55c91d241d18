-- A mix of what scripts do. `sum` and `report` are the host's checksum.

math.randomseed(7)
local random = math.random

local function text()
  local vocabulary, words, counts, distinct = {}, {}, {}, {}
  for i = 1, 900 do
    local letters = {}
    for j = 1, random(2, 8) do letters[j] = string.char(random(97, 122)) end
    vocabulary[i] = table.concat(letters)
  end
  for i = 1, 12000 do words[i] = vocabulary[random(random(#vocabulary))] end
  local prose = table.concat(words, " ")
  for word in prose:gmatch("%a+") do
    if not counts[word] then distinct[#distinct + 1] = word end
    counts[word] = (counts[word] or 0) + 1
  end
  table.sort(distinct, function(a, b)
    if counts[a] ~= counts[b] then return counts[a] > counts[b] end
    return a < b
  end)
  for rank, word in ipairs(distinct) do sum(("%4d %-8s %d"):format(rank, word, counts[word])) end
  sum(prose:gsub("(%a)(%a*)", function(first, rest) return first:upper() .. rest end))
end

local Vector = {}
Vector.__index = Vector
local function vector(x, y) return setmetatable({ x = x, y = y }, Vector) end
function Vector.__add(a, b) return vector(a.x + b.x, a.y + b.y) end
function Vector.__sub(a, b) return vector(a.x - b.x, a.y - b.y) end
function Vector:scaled(factor) return vector(self.x * factor, self.y * factor) end
function Vector:length() return math.sqrt(self.x * self.x + self.y * self.y) end

-- Beads on springs, with objects that die young.
local function objects()
  local beads = {}
  for i = 1, 40 do beads[i] = { at = vector(i, random()), speed = vector(0, 0) } end
  for _ = 1, 100 do
    for i = 2, #beads do
      local bead = beads[i]
      local gap = beads[i - 1].at - bead.at
      bead.speed = bead.speed + gap:scaled(0.05 * (1 - 1 / gap:length()))
      bead.at = bead.at + bead.speed
    end
  end
  for _, bead in ipairs(beads) do sum(string.pack("dd", bead.at.x, bead.at.y)) end
end

local function arrays()
  local a, b, previous = {}, {}, {}
  for i = 1, 350 do a[i], b[i], previous[i] = random(4), random(4), i end
  previous[0] = 0
  for i = 1, #a do
    local row = { [0] = i }
    for j = 1, #b do
      local best = previous[j - 1] + (a[i] == b[j] and 0 or 1)
      if previous[j] < best then best = previous[j] + 1 end
      if row[j - 1] < best then best = row[j - 1] + 1 end
      row[j] = best
    end
    previous = row
  end
  sum(previous[#b])
end

local function trees()
  local function insert(node, key)
    if not node then return { key = key } end
    local side = key < node.key and "left" or "right"
    node[side] = insert(node[side], key)
    return node
  end
  local function fold(node, step, total)
    if not node then return total end
    return fold(node.right, step, step(fold(node.left, step, total), node.key))
  end
  local root
  for _ = 1, 4000 do root = insert(root, random(1 << 30)) end
  for shift = 1, 6 do
    sum(fold(root, function(total, key) return (total << shift ~ key) % 1000003 end, 0))
  end
end

local function compiler()
  local function expression(depth)
    if depth == 0 then return random(2) == 1 and "x" or tostring(random(99)) end
    local operator = ({ "+", "-", "*", "&", "|" })[random(5)]
    return "(" .. expression(depth - 1) .. operator .. expression(random(0, depth - 1)) .. ")"
  end
  for i = 1, 200 do
    local source = "local t = 0 for x = 1, ... do t = t + " .. expression(6) .. " end return t"
    sum(assert(load(source))(i % 20))
  end
end

local function unwinding()
  local numbers = coroutine.wrap(function()
    for i = 1, 5000 do coroutine.yield(i * i % 97) end
  end)
  for number in numbers do
    local _, result = pcall(function()
      if number % 5 == 0 then error({ code = number }) end
      return { code = -number }
    end)
    sum(result.code)
  end
end

text() report("text")
objects() report("objects")
arrays() report("arrays")
trees() report("trees")
compiler() report("compiler")
-- Both yields and errors need longjmp, which WASI lacks.
if coroutine then unwinding() report("unwinding") end
