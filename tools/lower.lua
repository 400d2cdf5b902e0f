-- Usage: luajit tools/lower.lua IN OUT, or require("tools.lower").
-- Rewrites Lua 5.4 as LuaJIT can load it, and keeps every token on its line. The result calls these
-- globals, which lua/gpufunc/internal/lua54.lua defines:
--
--   a // b, a & b, ~a, ...   (__idiv((a), (b))), and so __band, __bor, __bxor, __shl, __shr and __bnot
--   1.0, 2^53, 4 / 2         (__float((1.0))), since LuaJIT's bytecode cannot tell 1.0 from 1
--   local x <close> = ...    the rest of the block becomes a function for __close; see `closing_scope`
--
-- An integer beyond 2^53 becomes an int64_t literal.

local MOST_EXACT = 2 ^ 53

---@param words string
---@return table<string, true>
local function set_of(words)
  local set = {}
  for word in words:gmatch("%S+") do set[word] = true end
  return set
end

-- Tokens ----------------------------------------------------------------------------------------

---@class Token
---@field kind string "name", "number", "string", "eof", or else the text itself
---@field text string
---@field space string the white space and comments before it
---@field position integer

local KEYWORDS = set_of([[and break do else elseif end false for function goto if in local nil not or repeat
  return then true until while]])
local PAIRED_SYMBOLS = set_of(".. == ~= <= >= << >> // ::")

---@return integer? the position after the long bracket that starts at `at`
local function after_long_bracket(source, at)
  local level = source:match("^%[(=*)%[", at)
  local last = level and select(2, source:find("]" .. level .. "]", at + #level + 2, true))
  return last and last + 1
end

local function after_space(source, at)
  at = source:match("^%s*()", at)
  if not source:find("^%-%-", at) then return at end
  return after_space(source, after_long_bracket(source, at + 2) or source:match("^[^\n]*()", at))
end

local function after_quoted(source, at)
  local ends = "[\\" .. source:sub(at, at) .. "]"
  at = source:find(ends, at + 1)
  while at and source:sub(at, at) == "\\" do at = source:find(ends, at + 2) end
  return at and at + 1
end

local function after_numeral(source, at)
  local signed_exponent = source:find("^0[xX]", at) and "^[%w.]*[pP][+-]%w*()" or "^[%w.]*[eE][+-]%w*()"
  return source:match(signed_exponent, at) or source:match("^[%w.]*()", at)
end

---@return string kind
---@return integer? after nil for an unfinished string
local function scan(source, at)
  local word, pair = source:match("^[%a_][%w_]*", at), source:sub(at, at + 1)
  if word then return KEYWORDS[word] and word or "name", at + #word end
  if pair == "" then return "eof", at end
  if pair:find("^%.?%d") then return "number", after_numeral(source, at) end
  if pair:find("^['\"]") then return "string", after_quoted(source, at) end
  if pair:find("^%[[=[]") then return "string", after_long_bracket(source, at) end
  local symbol = source:match("^%.%.%.", at) or PAIRED_SYMBOLS[pair] and pair or pair:sub(1, 1)
  return symbol, at + #symbol
end

---@param source string
---@return Token[]
local function tokens_of(source)
  local tokens, from = {}, 1
  repeat
    local at = after_space(source, from == 1 and source:match("^#[^\n]*()") or from)
    local kind, after = scan(source, at)
    if not after then kind, after = "unfinished string", #source + 1 end
    tokens[#tokens + 1] = { kind = kind, text = source:sub(at, after - 1), space = source:sub(from, at - 1),
      position = at }
    from = after
  until kind == "eof"
  return tokens
end

-- Literals --------------------------------------------------------------------------------------

---Spells each \u{...} as bytes, since LuaJIT refuses surrogates and anything past U+10FFFF.
local function lower_string(text)
  if text:find("^%[") then return text end
  return (text:gsub("(\\+)u{(%x+)}", function(slashes, digits)
    if #slashes % 2 == 0 then return nil end
    local code, bytes, room = tonumber(digits, 16), "", 128
    while code >= room do
      bytes, code, room = ("\\%03d"):format(128 + code % 64) .. bytes, math.floor(code / 64), math.min(room, 64) / 2
    end
    return slashes:sub(2) .. ("\\%03d"):format(room == 128 and code or 256 - 2 * room + code) .. bytes
  end))
end

---@return string text
---@return number? value nil for an int64_t
---@return boolean? is_float
local function lower_numeral(text)
  local value, hex = tonumber(text), text:match("^0[xX](%x+)$")
  if not hex and not text:find("^%d+$") then return text, value, true end
  if value and value < MOST_EXACT then return text, value, false end
  local digits = text:match("^0*(.*)")
  if not hex and (#digits > 19 or #digits == 19 and digits > "9223372036854775807") then return text, value, true end
  local bits = assert(load("return " .. (hex and "0x" .. hex:sub(-16) or digits) .. "LL"))()
  return ("0x%XLL"):format(bits)
end

-- Parsing ---------------------------------------------------------------------------------------

---Copies the tokens to `out` as it parses them, and edits the pieces that are there.
---@class Lowering
---@field source string
---@field name string
---@field tokens Token[]
---@field next integer
---@field out string[]
---@field is_vararg boolean whether the function being parsed has `...`
---@field keeps_subtypes boolean
local Lowering = {}
Lowering.__index = Lowering

function Lowering:fail(message)
  local _, breaks = self.source:sub(1, self.tokens[self.next].position - 1):gsub("\n", "")
  error(("%s:%d: %s"):format(self.name, breaks + 1, message), 0)
end

function Lowering:peek(ahead) return (self.tokens[self.next + (ahead or 0)] or self.tokens[#self.tokens]).kind end

function Lowering:text(ahead) return (self.tokens[self.next + (ahead or 0)] or self.tokens[#self.tokens]).text end

---@return integer the piece's index
function Lowering:emit(piece)
  self.out[#self.out + 1] = piece
  return #self.out
end

---Consumes a token, and writes it or `replacement`.
---@return integer the piece's index
function Lowering:take(replacement)
  local token = self.tokens[self.next]
  self.next = math.min(self.next + 1, #self.tokens)
  self:emit(token.space)
  return self:emit(replacement or token.text)
end

function Lowering:accept(kind, replacement) return self:peek() == kind and self:take(replacement) end

function Lowering:expect(kind, replacement)
  return self:accept(kind, replacement) or self:fail(("'%s' expected near '%s'"):format(kind, self:text()))
end

function Lowering:declare()
  if self:text() == "_ENV" then self:fail("cannot lower a declaration of _ENV") end
  self:expect("name")
end

-- Expressions -----------------------------------------------------------------------------------

---@class Expression
---@field first integer its first piece
---@field last integer
---@field value number? if LuaJIT folds it to a constant
---@field is_float boolean?

local PRIORITIES = {}
for priority, words in ipairs({ "or", "and", "< > <= >= ~= ==", "|", "~", "&", "<< >>", "..", "+ -", "* / // %" }) do
  for operator in pairs(set_of(words)) do PRIORITIES[operator] = priority end
end
local UNARY_PRIORITY = 11
PRIORITIES["^"] = 12

local UNARY, KEYWORD_VALUES, RIGHT_ASSOCIATIVE = set_of("not - # ~"), set_of("nil true false ..."), set_of(".. ^")
local CALLED = { ["//"] = "__idiv", ["&"] = "__band", ["|"] = "__bor", ["~"] = "__bxor", ["<<"] = "__shl",
  [">>"] = "__shr" }
local FOLDED = {}
for operator in pairs(set_of("+ - * / % ^")) do
  FOLDED[operator] = assert(load("local a, b = ... return a " .. operator .. " b"))
end

-- As literals these are integers on a device too. Read from a table, they would be cdata.
local LIMITS = { maxinteger = "(0x7FFFFFFFFFFFFFFFLL)", mininteger = "(0x8000000000000000LL)" }

---LuaJIT leaves an operation to run time if it gives NaN or -0.
local function is_foldable(value) return value == value and 1 / value ~= -math.huge end

function Lowering:wrap(name, first, last)
  self.out[first] = "(" .. name .. "((" .. self.out[first]
  self.out[last] = self.out[last] .. ")))"
end

---Marks an expression that is folded no further, if its value alone would pass for an integer.
---@param expression Expression
function Lowering:settle(expression)
  if self.keeps_subtypes and expression.is_float and expression.value % 1 == 0 then
    self:wrap("__float", expression.first, expression.last)
  end
end

function Lowering:expression() self:settle(self:operation(0)) end

function Lowering:expressions()
  repeat self:expression() until not self:accept(",")
end

function Lowering:constructor()
  self:expect("{")
  while self:peek() ~= "}" do
    if self:accept("[") then
      self:expression()
      self:expect("]")
      self:expect("=")
    elseif self:peek() == "name" and self:peek(1) == "=" then
      self:take()
      self:take()
    end
    self:expression()
    if not (self:accept(",") or self:accept(";")) then break end
  end
  self:expect("}")
end

function Lowering:arguments()
  if self:peek() == "{" then return self:constructor() end
  if self:peek() == "string" then return self:take(lower_string(self:text())) end
  self:emit("(") -- LuaJIT wants it on the callee's line.
  self:expect("(", "")
  if self:peek() ~= ")" then self:expressions() end
  self:expect(")")
end

function Lowering:function_body()
  local was_vararg = self.is_vararg
  self.is_vararg = false
  self:expect("(")
  while self:peek() ~= ")" do
    if self:accept("...") then self.is_vararg = true else self:declare() end
    if not self:accept(",") then break end
  end
  self:expect(")")
  self:block()
  self:expect("end")
  self.is_vararg = was_vararg
end

local SUFFIXES = set_of(". [ : ( { string")

---@return Expression
function Lowering:suffixed()
  local result = { first = #self.out + 2 }
  if self:accept("(") then
    local inner = self:operation(0)
    result.value, result.is_float = inner.value, inner.is_float
    self:expect(")")
  else
    self:expect("name", self:text() == "_ENV" and "getfenv(function() end)" or nil)
  end
  result.last = #self.out
  while SUFFIXES[self:peek()] do
    self:settle(result)
    if self:accept(".") then
      self:expect("name")
    elseif self:accept("[") then
      self:expression()
      self:expect("]")
    else
      if self:accept(":") then self:expect("name") end
      self:arguments()
    end
    result = { first = result.first, last = #self.out }
  end
  return result
end

---@return Expression
function Lowering:simple()
  local kind, result = self:peek(), { first = #self.out + 2 }
  if kind == "number" then
    local text, value, is_float = lower_numeral(self:text())
    self:take(text)
    result.value, result.is_float = value, value and is_float
  elseif kind == "string" then
    self:take(lower_string(self:text()))
  elseif KEYWORD_VALUES[kind] then
    self:take()
  elseif kind == "{" then
    self:constructor()
  elseif self:accept("function") then
    self:function_body()
  elseif self.keeps_subtypes and self:text() == "math" and self:peek(1) == "." and LIMITS[self:text(2)] then
    self:take(LIMITS[self:text(2)])
    self:take("")
    self:take("")
  else
    return self:suffixed()
  end
  result.last = #self.out
  return result
end

---@return Expression
function Lowering:unary()
  local operator = self:peek()
  if not UNARY[operator] then return self:simple() end
  local first = self:take(operator == "~" and "" or nil)
  local operand = self:operation(UNARY_PRIORITY)
  if operator == "-" and operand.value and operand.value ~= 0 then
    return { first = first, last = operand.last, value = -operand.value, is_float = operand.is_float }
  end
  self:settle(operand)
  if operator == "~" then self:wrap("__bnot", first, operand.last) end
  return { first = first, last = operand.last }
end

---Parses the operators whose priority is above `limit`.
---@return Expression
function Lowering:operation(limit)
  local left = self:unary()
  while (PRIORITIES[self:peek()] or 0) > limit do
    local operator = self:peek()
    self:take(CALLED[operator] and "), (")
    local right = self:operation(PRIORITIES[operator] - (RIGHT_ASSOCIATIVE[operator] and 1 or 0))
    local result = { first = left.first, last = right.last }
    local value = FOLDED[operator] and left.value and right.value and FOLDED[operator](left.value, right.value)
    if value and is_foldable(value) then
      result.value, result.is_float = value, left.is_float or right.is_float or operator == "/" or operator == "^"
      if self.keeps_subtypes and not result.is_float and math.abs(value) >= MOST_EXACT then
        self:fail("LuaJIT would round this integer constant: write it as one numeral")
      end
    else
      self:settle(left)
      self:settle(right)
      if CALLED[operator] then self:wrap(CALLED[operator], left.first, right.last) end
    end
    left = result
  end
  return left
end

-- Statements ------------------------------------------------------------------------------------

---A statement that leaves its block. Each parser of statements returns those that are still unresolved.
---@class Jump
---@field text string "return", "break", or "goto" and a label
---@field escape fun() rewrites it to return from the function that a <close> has put around it

local BLOCK_ENDS = set_of("end else elseif until eof")
local STATEMENTS = {}

local function append(list, others) return table.move(others, 1, #others, #list + 1, list) end

---@param jumps Jump[]
---@param resolved table<string, true>
---@return Jump[]
local function without(jumps, resolved)
  local others = {}
  for _, jump in ipairs(jumps) do
    if not resolved[jump.text] then others[#others + 1] = jump end
  end
  return others
end

local BREAK = set_of("break")

---@return Jump
function Lowering:jump(text, piece)
  return { text = text, escape = function() self.out[piece] = (" do return %q end "):format(text) end }
end

STATEMENTS["break"] = function(self) return { self:jump("break", self:take("do break end")) } end

STATEMENTS["goto"] = function(self)
  local text = "goto " .. self:text(1)
  local piece = self:take(text)
  self:expect("name", "")
  return { self:jump(text, piece) }
end

STATEMENTS["return"] = function(self)
  local first = self:take()
  if not BLOCK_ENDS[self:peek()] and self:peek() ~= ";" then self:expressions() end
  local last = self:emit("")
  self:accept(";")
  if not BLOCK_ENDS[self:peek()] then self:expect("end") end
  local function escape() self.out[first], self.out[last] = "do return __pack(", ") end" end
  return { { text = "return", escape = escape } }
end

STATEMENTS["do"] = function(self)
  self:expect("do")
  local jumps = self:block()
  self:expect("end")
  return jumps
end

STATEMENTS["if"] = function(self)
  local jumps = {}
  repeat
    self:take()
    self:expression()
    self:expect("then")
    append(jumps, self:block())
  until self:peek() ~= "elseif"
  if self:accept("else") then append(jumps, self:block()) end
  self:expect("end")
  return jumps
end

STATEMENTS["while"] = function(self)
  self:take()
  self:expression()
  return without(STATEMENTS["do"](self), BREAK)
end

STATEMENTS["for"] = function(self)
  self:take()
  repeat self:declare() until not self:accept(",")
  if not self:accept("=") then self:expect("in") end
  self:expressions()
  return without(STATEMENTS["do"](self), BREAK)
end

STATEMENTS["repeat"] = function(self)
  self:take()
  local loop = {}
  local jumps = self:block(loop)
  if loop.is_tested then
    self:emit(" until false;")
  else
    self:expect("until")
    self:expression()
  end
  return without(jumps, BREAK)
end

STATEMENTS["function"] = function(self)
  self:take()
  repeat self:expect("name") until not (self:accept(".") or self:accept(":"))
  self:function_body()
end

---@return nil, string? the name of a <close> variable
STATEMENTS["local"] = function(self)
  self:take()
  if self:accept("function") then
    self:declare()
    return self:function_body()
  end
  local closed
  repeat
    local name = self:text()
    self:declare()
    if self:accept("<", "") then
      if self:text() == "close" then closed = name end
      self:expect("name", "")
      self:expect(">", " ")
    end
  until not self:accept(",")
  if self:accept("=") then self:expressions() end
  return nil, closed
end

function Lowering:call_or_assignment()
  repeat self:suffixed() until not self:accept(",")
  if self:accept("=") then self:expressions() end
end

---Whether only labels are left in the block. A goto may reach those from outside the scopes of its variables.
function Lowering:is_at_last_labels()
  local ahead = 0
  while self:peek(ahead) == "::" or self:peek(ahead) == ";" do ahead = ahead + (self:peek(ahead) == ";" and 1 or 3) end
  return BLOCK_ENDS[self:peek(ahead)] and self:peek(ahead) ~= "until"
end

---Parses the rest of a block, as a function that __close calls before it closes the variable. That function returns
---how it left: nothing, the text of a break or goto, or the packed results of a return.
---@param variable string
---@param loop table? as for `block`
---@return Jump[]
function Lowering:closing_scope(variable, loop)
  local dots = self.is_vararg and "..." or ""
  self:emit((" local __exit = __close(%s, function(%s)"):format(variable, dots))
  local inner = self:block(loop, true)
  if loop and not loop.is_tested then
    loop.is_tested = true
    self:expect("until", "if")
    self:expression()
    self:emit(" then")
    inner[#inner + 1] = self:jump("break", self:emit(""))
    self:emit(" end")
  end
  self:emit(self.is_vararg and " end, ...)" or " end)")
  local outer, seen = {}, {}
  for _, jump in ipairs(inner) do
    jump.escape()
    if not seen[jump.text] then
      seen[jump.text] = true
      local is_return = jump.text == "return"
      self:emit(is_return and " if __exit and __exit.n then " or (" if __exit == %q then "):format(jump.text))
      local piece = self:emit(is_return and "return __unpack(__exit)" or jump.text)
      self:emit(" end ")
      outer[#outer + 1] = { text = jump.text, escape = function() self.out[piece] = "return __exit" end }
    end
  end
  return outer
end

---@param loop table? for the body of a `repeat`; its `is_tested` is set if a <close> has taken in the condition
---@param is_closing boolean? whether this is only the rest of a block, after a <close>
---@return Jump[]
function Lowering:block(loop, is_closing)
  local jumps, labels = {}, {}
  while not (BLOCK_ENDS[self:peek()] or loop and loop.is_tested or is_closing and self:is_at_last_labels()) do
    if self:accept("::") then
      labels["goto " .. self:text()] = true
      self:expect("name")
      self:expect("::")
    elseif not self:accept(";", " ") then
      local leaving, closed = (STATEMENTS[self:peek()] or self.call_or_assignment)(self)
      if closed then leaving = self:closing_scope(closed, loop) else self:accept(";") end
      append(jumps, leaving or {})
    end
  end
  return without(jumps, labels)
end

---Raises an error for a mistake in the syntax, or leaves it for `load` to find.
---@param source string Lua 5.4
---@param name string for messages
---@param keeps_subtypes boolean? whether the bytecode must tell floats from integers, as gpufunc's own scripts need
---@return string
local function lower(source, name, keeps_subtypes)
  local lowering = setmetatable({ source = source, name = name, tokens = tokens_of(source), next = 1, out = {},
    is_vararg = true, keeps_subtypes = keeps_subtypes }, Lowering)
  lowering:block()
  lowering:expect("eof")
  return table.concat(lowering.out)
end

local input, output = ...
if input == "tools.lower" then return lower end

assert(output, "usage: luajit tools/lower.lua IN OUT")
local file = assert(io.open(input, "rb"))
local lowered = lower(file:read("*a"), input, true)
file:close()
assert(load(lowered, "@" .. input))
file = assert(io.open(output, "wb"))
assert(file:write(lowered))
assert(file:close())
