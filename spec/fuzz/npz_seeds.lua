local builders = require("spec.support.builders")

for _, method in ipairs({ 0, 8 }) do
  local file <close> = assert(io.open(("%s/seed-%d"):format(arg[1], method), "wb"))
  file:write(builders.zip({ "a.npy", builders.npy("\1\2"), method = method }, { "b/", "" }))
end
