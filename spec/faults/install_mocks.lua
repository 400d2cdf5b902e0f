local helpers = require("spec.support.helpers")

---Makes `folder` the place where the mock libraries are found, under these names, and returns the
---variables that say so.
return function(folder, names)
  local command = ("mkdir -p %s/lib && cd %s/lib"):format(helpers.quote(folder), helpers.quote(folder))
  for name in names:gmatch("%S+") do
    command = ("%s && ln -s %s %s"):format(command, helpers.quote(os.getenv("FAULT_MOCKS")), name)
  end
  assert(helpers.shell(command))
  return { MOCKS = folder, CUDA_HOME = folder, GPUFUNC_CACHE_DIR = folder .. "/cache" }
end
