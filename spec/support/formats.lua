-- What the specs of binary files share.
local helpers = require("spec.support.helpers")

local formats = {}

---The CRC-32 of zip and PNG.
function formats.crc(bytes)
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
function formats.deflate(bytes)
  local blocks = {}
  for first = 1, #bytes, 0xFFFF do
    local block = bytes:sub(first, first + 0xFFFE)
    blocks[#blocks + 1] = string.pack("<BI2I2", first + #block > #bytes and 1 or 0, #block, #block ~ 0xFFFF) .. block
  end
  return table.concat(blocks)
end

---The command for a Python that has NumPy, or nil.
function formats.find_python()
  for _, python in ipairs({ os.getenv("PYTHON") or "python3", "/usr/bin/python3" }) do
    if helpers.shell(python .. " -c 'import numpy'") then return python end
  end
end

---How many files this process has open.
function formats.open_descriptors()
  local stat <close> = assert(io.open("/proc/self/stat"))
  return #helpers.words(helpers.run(("ls /proc/%d/fd"):format(stat:read("n"))))
end

return formats
