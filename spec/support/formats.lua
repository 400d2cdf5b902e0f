-- What the specs of binary files share.
local helpers = require("spec.support.helpers")

local formats = {}

---The command for a Python that has NumPy, or nil.
function formats.find_python(module)
  for _, python in ipairs({ os.getenv("PYTHON") or "python3", "/usr/bin/python3" }) do
    if helpers.shell(("%s -c 'import %s'"):format(python, module or "numpy")) then return python end
  end
end

---How many files this process has open. Pipes are left out, since one end of the command's own may not be closed yet.
function formats.open_descriptors()
  local stat <close> = assert(io.open("/proc/self/stat"))
  return tonumber(helpers.run(("ls -l /proc/%d/fd 2>/dev/null | grep -c -e '-> /'"):format(stat:read("n"))))
end

return formats
