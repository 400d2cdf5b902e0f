-- Prints the seconds that each of 1000 new formulas takes, from its text to its mean squared error.
local formulas = require("bench.formulas")
local gpu = require("gpufunc")
local measure = require("bench.measure")

local points = gpu.device() == "cpu" and 10000 or 1000000
local dtype = gpu.device() == "cpu" and "f64" or "f32"
local x, y, wanted = measure.random({ points }, dtype), measure.random({ points }, dtype),
  measure.random({ points }, dtype)

local function score(text) return ((gpu.func("x, y", text)(x, y) - wanted) ^ 2):mean() end

-- A GPU compiles the interpreter once. The peers' start is not counted either.
if gpu.device() ~= "cpu" then formulas.time(3, score, gpu.clock) end
print(formulas.time(1000, score, gpu.clock))
