-- Builds the bytes of binary files without gpufunc, for the specs and for the seeds of the fuzzers.
local builders = {}

---The CRC-32 of zip and PNG.
function builders.crc(bytes)
  local crc = 0xFFFFFFFF
  for i = 1, #bytes do
    crc = crc ~ bytes:byte(i)
    for _ = 1, 8 do
      crc = crc >> 1 ~ 0xEDB88320 & -(crc & 1)
    end
  end
  return crc ~ 0xFFFFFFFF
end

---A deflate stream of stored blocks, which compress nothing.
function builders.deflate(bytes)
  local blocks = {}
  for first = 1, #bytes, 0xFFFF do
    local block = bytes:sub(first, first + 0xFFFE)
    blocks[#blocks + 1] = string.pack("<BI2I2", first + #block > #bytes and 1 or 0, #block, #block ~ 0xFFFF) .. block
  end
  return table.concat(blocks)
end

function builders.npy(data, count)
  local header = ("{'descr': '|u1', 'fortran_order': False, 'shape': (%d,), }\n"):format(count or #data)
  return "\x93NUMPY" .. string.pack("<BBs2", 1, 0, header) .. data
end

---Each member is { name, bytes }. Its fields `method`, `flags`, `crc` and `size` replace the true values.
function builders.zip(...)
  local body, directory = "", ""
  for _, member in ipairs({ ... }) do
    local name, bytes = member[1], member[2]
    local stored = member.method == 8 and builders.deflate(bytes) or bytes
    local fields = string.pack("<I2I2I2I4I4I4I4I2I2", 20, member.flags or 0, member.method or 0, 0x210000,
      member.crc or builders.crc(bytes), #stored, member.size or #bytes, #name, 0)
    directory = directory .. "PK\1\2\20\0" .. fields .. string.pack("<I2I2I2I4I4", 0, 0, 0, 0, #body) .. name
    body = body .. "PK\3\4" .. fields .. name .. stored
  end
  local count = select("#", ...)
  return body .. directory .. "PK\5\6" .. string.pack("<I4I2I2I4I4I2", 0, count, count, #directory, #body, 0)
end

function builders.chunk(name, data)
  return string.pack(">I4", #data) .. name .. data .. string.pack(">I4", builders.crc(name .. data))
end

function builders.zlib(bytes)
  local a, b = 1, 0
  for i = 1, #bytes do
    a = (a + bytes:byte(i)) % 65521
    b = (b + a) % 65521
  end
  return "\x78\1" .. builders.deflate(bytes) .. string.pack(">I2I2", b, a)
end

---`header` is { width, height, depth, colour type, interlaced }. The rows are unfiltered, and `extra` precedes them.
function builders.png(header, rows, extra)
  local fields = string.pack(">I4I4BBBBB", header[1], header[2], header[3], header[4], 0, 0, header[5] or 0)
  local data = type(rows) == "string" and rows or builders.zlib("\0" .. table.concat(rows, "\0"))
  local chunk = builders.chunk
  return "\x89PNG\r\n\26\n" .. chunk("IHDR", fields) .. (extra or "") .. chunk("IDAT", data) .. chunk("IEND", "")
end

return builders
