-- Run by main.c: soft-clips the host's signal in place, and returns each channel's peak.
local gpu = require("gpufunc")

local signal = ...
local drive = 1.5

signal:apply(function(sample) return gpu.tanh(drive * sample) end)
return gpu.abs(signal):max(2)
