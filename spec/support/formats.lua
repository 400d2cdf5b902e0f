-- What the specs of binary files share.
local helpers = require("spec.support.helpers")

local formats = {}

---The command for a Python that has NumPy, or nil.
function formats.find_python(module)
  for _, python in ipairs({ os.getenv("PYTHON") or "python3", "/usr/bin/python3" }) do
    if helpers.shell(("%s -c 'import %s'"):format(python, module or "numpy")) then return python end
  end
end

---How many files this process has open.
function formats.open_descriptors()
  local stat <close> = assert(io.open("/proc/self/stat"))
  return #helpers.words(helpers.run(("ls /proc/%d/fd"):format(stat:read("n"))))
end

return formats
