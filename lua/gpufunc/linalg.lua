-- Linear algebra; see docs/algebra.md. The code is embedded in the library, which registers it when it is opened.
require("gpufunc")

---Each function takes matrices with any leading batch axes.
---@class gpufunc.Linalg
---@field solve fun(a: gpufunc.Array, b: gpufunc.Array): gpufunc.Array the x for which a x = b
---@field inv fun(a: gpufunc.Array): gpufunc.Array
---@field det fun(a: gpufunc.Array): gpufunc.Array
---@field solve_triangular fun(a: gpufunc.Array, b: gpufunc.Array, opts?: { lower: boolean? }): gpufunc.Array
---@field cholesky fun(a: gpufunc.Array): gpufunc.Array the lower factor
---@field qr fun(a: gpufunc.Array): gpufunc.Array, gpufunc.Array the reduced q and r
---@field svd fun(a: gpufunc.Array): gpufunc.Array, gpufunc.Array, gpufunc.Array the reduced u, s and vh
---@field eigh fun(a: gpufunc.Array): gpufunc.Array, gpufunc.Array ascending values, and the vectors as columns
---@field lstsq fun(a: gpufunc.Array, b: gpufunc.Array): gpufunc.Array the least-squares solution of least norm
---@field norm fun(x: gpufunc.Array, axes?: gpufunc.Axes, opts?: { keepdims: boolean? }): any
local linalg = require("gpufunc.internal.linalg")

return linalg
