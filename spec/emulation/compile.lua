-- Usage: compile.lua ARCHITECTURE
-- Builds kernel.so from kernel.cu in the current folder, by way of plain C++ in kernel.ii. What
-- builtins.hpp cannot define as a macro is rewritten here, and every line keeps its number.

local PREPROCESS = [[$EMULATOR_CXX -std=c++17 -E -x c++ -D__CUDA_ARCH__=%d0 \
  -include "$EMULATOR_SOURCE/builtins.hpp" kernel.cu]]

-- NVRTC accepts narrowing in braces. memory.c explains the sanitizers.
local COMPILE = [[$EMULATOR_CXX -std=c++17 -Og -g1 -pipe -w -fpermissive -Wno-narrowing -fno-exceptions \
  -ffp-contract=off -fno-math-errno -fno-strict-aliasing -fstack-clash-protection \
  -fsanitize=thread,bounds -fno-sanitize-recover=bounds --param tsan-distinguish-volatile=1 \
  --param tsan-instrument-func-entry-exit=0 -fPIC -fno-gnu-unique -shared -Wl,-Bsymbolic -nostdlib \
  kernel.ii "$EMULATOR_BUILD/emulator.so" -lm -lgcc -o kernel.so]]

---One PTX instruction as a C++ statement. Its operands are still written %0, %1 and so on.
local function translate_instruction(text)
  local predicate, guarded = text:match("^@(!?%w+) (.*)")
  if predicate then return ("if (%s) %s"):format(predicate, translate_instruction(guarded)) end
  local name, operands = text:match("^(%S+)%s*(.*)")
  if name == "griddepcontrol.wait" then return "" end -- since launches never overlap here
  if name == "barrier.cluster.arrive" then return "" end
  if name == "barrier.cluster.wait" then return "emulated_cluster_barrier();" end
  if operands:find("globaltimer") then return "%0 = ptx::nanoseconds();" end
  if name == ".reg" then return ("bool %s;"):format(assert(operands:match("^%.pred (%w+)$"), text)) end
  local access = name:match("^(%a%a)%.global[.v24]*%.u32$")
  if access then
    return ("ptx::%s((const void *)%s, %s);"):format(access == "ld" and "load" or "store",
      operands:match("%[(.*)%]"), (operands:gsub(",? ?%b[],?", ""):gsub("[{}]", "")))
  end
  operands = operands:gsub("[][]", "")
  if name:find("^red%.") then return ("ptx::%s(%s);"):format(name:gsub("%.", "_"), operands) end
  local result, arguments = operands:match("^(.-),(.*)")
  assert(result, "this PTX instruction is not emulated: " .. text)
  return ("%s = ptx::%s(%s);"):format(result, name:gsub("%.", "_"), arguments)
end

---What stands in the brackets of an asm statement, as a C++ block.
local function translate_asm(inside)
  local rest, template, operands, statements = inside:gsub("\n#[^\n]*", ""):sub(2, -2), "", {}, {}
  while rest:find('^%s*"') do
    local piece
    piece, rest = rest:match('^%s*"(.-)"(.*)')
    template = template .. piece
  end
  for operand in rest:gmatch('"[=+]?&?%a"%s*(%b())') do
    operands[#operands + 1] = operand
  end
  for instruction in template:gsub("^{(.*)}$", "%1"):gmatch("%s*([^;]+);") do
    statements[#statements + 1] = translate_instruction(instruction)
  end
  local code = table.concat(statements, " "):gsub("%%(%d+)", function(number) return operands[number + 1] end)
  return ("do { %s } while (0)%s"):format(code, (inside:gsub("[^\n]", "")))
end

local shared_count = 0

---Resident blocks need a copy each, so a shared variable becomes a reference.
local function translate_shared(declaration)
  local name = declaration:gsub("%b[]", ""):match("([%w_]+)%s*$")
  shared_count = shared_count + 1
  return (("struct $_box { %s; }; auto &$ = (($_box *)emulated_shared(%d, sizeof($_box)))->$;")
    :gsub("%$", name):format(declaration, shared_count - 1))
end

local preprocessor = assert(io.popen(PREPROCESS:format(arg[1])))
local source = preprocessor:read("a")
if not preprocessor:close() then os.exit(1) end

local max_threads, entry = 1024, nil
source = source:gsub("__launch_bounds__(%b())%s*([%w_]+)", function(bounds, name)
  max_threads, entry = bounds:match("[^(,)]+"), name
  return name
end)
entry = source:match("auto emulated_name_0 = &(.-);") or entry
source = source:gsub("%f[%w_]asm volatile%(", "asm("):gsub("%f[%w_]asm(%b())", translate_asm)
  :gsub("__shared__([^;]*);", translate_shared)
-- NVRTC accepts a jump past an initialiser, and g++ only one past a declaration.
source = source:gsub("\n *([%w_]+) (v%d+) = ", "\n%1 %2; %2 = ")

local file = assert(io.open("kernel.ii", "w"))
assert(file:write(source, ([[

using Entry_ = EmulatedEntry<%s>;
extern "C" const EmulatedKernel emulated_kernel = {Entry_::run, Entry_::sizes, %s};
]]):format(entry, max_threads)))
assert(file:close())
os.exit(os.execute(COMPILE) == true)
