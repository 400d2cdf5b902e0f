-- Style: cryptography in plain Lua. State in local arrays, tables built at load time, a `bit` shim
-- with varargs, and an object that is updated in place.
local ciphers = {}

local bit = {}

function bit.bxor(a, b, ...)
  if not b then return a end
  return bit.bxor(a ~ b, ...)
end

function bit.ror(x, n) return (x >> n | x << 32 - n) & 0xFFFFFFFF end

-- AES-128 (FIPS 197), on lists of 16 bytes.

local function double(byte) return byte & 0x80 ~= 0 and (byte << 1) ~ 0x11B or byte << 1 end

local sbox = { [0] = 0x63 }
do
  local powers = { [0] = 1 }
  for i = 1, 255 do
    powers[i] = powers[i - 1] ~ double(powers[i - 1])
  end
  for i = 0, 254 do
    local twice = powers[255 - i] * 0x101
    sbox[powers[i]] = bit.bxor(twice, twice >> 4, twice >> 5, twice >> 6, twice >> 7, 0x63) & 0xFF
  end
end

local function next_round_key(key, constant)
  for i = 1, 16 do
    key[i] = key[i] ~ (i > 4 and key[i - 4] or sbox[key[13 + i % 4]] ~ (i == 1 and constant or 0))
  end
end

local function mix_columns(state)
  for base = 0, 12, 4 do
    local column = { table.unpack(state, base + 1, base + 4) }
    local all = bit.bxor(table.unpack(column))
    for i = 1, 4 do
      state[base + i] = bit.bxor(column[i], all, double(column[i] ~ column[i % 4 + 1]))
    end
  end
end

function ciphers.aes128(key, block)
  assert(#key == 16 and #block == 16, "a key and a block have 16 bytes")
  local state, constant = table.move(block, 1, 16, 1, {}), 1
  key = { table.unpack(key) }
  for round = 0, 10 do
    if round > 0 then
      local shifted = {}
      for i = 0, 15 do
        shifted[i + 1] = sbox[state[5 * i % 16 + 1]]
      end
      state = shifted
      if round < 10 then mix_columns(state) end
      next_round_key(key, constant)
      constant = double(constant)
    end
    for i, byte in ipairs(key) do
      state[i] = state[i] ~ byte
    end
  end
  return state
end

-- SHA-256 (FIPS 180-4), of messages that fit one block.

local initial, round_constants = {}, {}
for candidate = 2, 311 do
  local divisor = 2
  while candidate % divisor ~= 0 do
    divisor = divisor + 1
  end
  if divisor == candidate then
    if #initial < 8 then table.insert(initial, math.floor(candidate ^ (1 / 2) % 1 * 2 ^ 32)) end
    table.insert(round_constants, math.floor(candidate ^ (1 / 3) % 1 * 2 ^ 32))
  end
end

local Sha256 = {}
Sha256.__index = Sha256

function ciphers.sha256() return setmetatable({ bytes = {} }, Sha256) end

function Sha256:update(data)
  if type(data) == "string" then data = { data:byte(1, -1) } end
  for _, byte in ipairs(data) do
    self.bytes[#self.bytes + 1] = byte
  end
  return self
end

function Sha256:digest()
  local length, w = #self.bytes, {}
  assert(length < 56, "message too long")
  self:update("\128")
  for i = 0, 63 do
    w[i // 4 + 1] = (w[i // 4 + 1] or 0) << 8 | (self.bytes[i + 1] or 0)
  end
  w[16] = 8 * length
  for i = 17, 64 do
    local p, q = w[i - 15], w[i - 2]
    w[i] = (w[i - 16] + w[i - 7] + bit.bxor(bit.ror(p, 7), bit.ror(p, 18), p >> 3)
      + bit.bxor(bit.ror(q, 17), bit.ror(q, 19), q >> 10)) % 2 ^ 32 | 0
  end
  local a, b, c, d, e, f, g, h = table.unpack(initial)
  for i = 1, 64 do
    local t1 = h + bit.bxor(bit.ror(e, 6), bit.ror(e, 11), bit.ror(e, 25)) + (e & f ~ ~e & g) + round_constants[i]
      + w[i]
    local t2 = bit.bxor(bit.ror(a, 2), bit.ror(a, 13), bit.ror(a, 22)) + (a & b ~ a & c ~ b & c)
    a, b, c, d, e, f, g, h = t1 + t2 & 0xFFFFFFFF, a, b, c, d + t1 & 0xFFFFFFFF, e, f, g
  end
  local words = { a, b, c, d, e, f, g, h }
  for i, word in ipairs(initial) do
    words[i] = words[i] + word & 0xFFFFFFFF
  end
  return words
end

-- The first four bytes of RC4's key stream; every index into its state depends on the key.
function ciphers.rc4(key)
  local state, j, stream = {}, 0, 0
  for i = 0, 255 do
    state[i] = i
  end
  for i = 0, 255 do
    j = (j + state[i] + key[i % #key + 1]) % 256
    state[i], state[j] = state[j], state[i]
  end
  j = 0
  for i = 1, 4 do
    j = (j + state[i]) % 256
    state[i], state[j] = state[j], state[i]
    stream = stream << 8 | state[(state[i] + state[j]) % 256]
  end
  return stream
end

return ciphers
