-- Fourier transforms; see docs/algebra.md. The code is embedded in the library, which registers it when it is opened.
require("gpufunc")

---The axes are the last by default, and all for the shifts.
---@class gpufunc.Fft
---@field fft fun(x: gpufunc.Array, axes?: gpufunc.Axes): gpufunc.Array
---@field ifft fun(x: gpufunc.Array, axes?: gpufunc.Axes): gpufunc.Array
---@field rfft fun(x: gpufunc.Array, axes?: gpufunc.Axes): gpufunc.Array halves the last axis that is listed
---@field irfft fun(x: gpufunc.Array, n?: integer, axes?: gpufunc.Axes): gpufunc.Array n is that axis's full length
---@field fftfreq fun(n: integer, d?: number, opts?: gpufunc.ArrayOptions|gpufunc.DType): gpufunc.Array
---@field rfftfreq fun(n: integer, d?: number, opts?: gpufunc.ArrayOptions|gpufunc.DType): gpufunc.Array
---@field fftshift fun(x: gpufunc.Array, axes?: gpufunc.Axes): gpufunc.Array moves frequency 0 to the middle
---@field ifftshift fun(x: gpufunc.Array, axes?: gpufunc.Axes): gpufunc.Array
local fft = require("gpufunc.internal.fft")

return fft
