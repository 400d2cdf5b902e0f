---@meta gpufunc
-- LuaCATS definitions of `require("gpufunc")`, for editors. Nothing here runs.
-- luacheck: no unused args, ignore 241

---@alias gpufunc.DType
---| "bool" | "i8" | "i16" | "i32" | "i64" | "u8" | "u16" | "u32" | "u64"
---| "f16" | "bf16" | "f32" | "f64" | "c64" | "c128"
---| string # NumPy's long names, such as "float32"

---@alias gpufunc.Device "cpu"|"cuda"|"gpu"|"opencl"|string with an optional ":N", from 0
---@alias gpufunc.Shape integer|number|integer[]
---@alias gpufunc.Axes integer|integer[] from 1, or back from -1
---@alias gpufunc.Element number|boolean|gpufunc.Complex
---@alias gpufunc.Operand gpufunc.Array|gpufunc.Element
---@alias gpufunc.Callable function|gpufunc.Function|string a bare expression has the parameters x, y and z

---A value of LuaJIT's FFI.
---@class ffi.cdata*

---@class gpufunc.ArrayOptions
---@field dtype? gpufunc.DType
---@field device? gpufunc.Device

---@class gpufunc.ReduceOptions
---@field keepdims? boolean keeps the reduced axes, with extent 1
---@field skipnan? boolean leaves NaNs out of a sum, a mean, a minimum or a maximum

---@class gpufunc.VarianceOptions
---@field keepdims? boolean keeps the reduced axes, with extent 1
---@field skipnan? boolean leaves NaNs out
---@field ddof? number the divisor is the count less this

---@class gpufunc.FunctionOptions
---@field name? string appears in messages
---@field env? table more globals for a source string
---@field dtype? gpufunc.DType of the results
---@field precision? "f32"|"f64" the precision of floats, which is otherwise inferred from the arrays and the code
---@field math? "default"|"exact"|"fast"
---@field max_trips? integer raises when an element's loops go on for longer
---@field max_memory? integer the bytes that an element of general code may use; 64 MiB by default

---@class gpufunc.KernelOptions: gpufunc.FunctionOptions
---@field block? integer|integer[] the shape of a block, whose calls can cooperate

---@class gpufunc.ProductOptions
---@field math? "default"|"fast" "fast" allows TF32

---@alias gpufunc.Boundary "periodic"|"clamp"|"reflect"|gpufunc.Element

---@class gpufunc.StencilOptions
---@field boundary gpufunc.Boundary|gpufunc.Boundary[] for all axes, or for each

---@class gpufunc.AdaptOptions
---@field device? gpufunc.Device
---@field float? gpufunc.DType what float arrays are cast to
---@field kernel? boolean true when `__adapt` is called for an operand

---@class gpufunc.LaunchOptions
---@field grid integer|integer[] blocks, along 1 to 3 axes
---@field block integer|integer[] threads, along 1 to 3 axes
---@field shared? integer bytes of dynamic shared memory

---@class gpufunc.LoadTextOptions
---@field columns? integer|string|(integer|string)[] by number, or by name in the header
---@field dtype? gpufunc.DType f64 by default
---@field device? gpufunc.Device
---@field separator? string one character; " " is any run of blanks and tabs
---@field decimal? "."|","
---@field header? boolean whether the first row is a header; detected by default
---@field skip? integer lines to pass over first
---@field rows? integer the most rows to read
---@field missing? number stands for empty cells, rows of bare separators, NA and the like
---@field comment? string|false what starts a comment; by default "#", except in a label such as #1001

---@class gpufunc.SaveTextOptions
---@field separator? string one character; by default it goes by the extension
---@field decimal? "."|","
---@field digits? integer significant digits; by default, as many as keep the value
---@field header? string[]|string the columns' names, or a comment

---@class gpufunc.DLPackOptions
---@field stream? lightuserdata the other side's CUDA stream

---@class gpufunc.Compiled
---@field source string
---@field ptx string
---@field cubin string

---@class gpufunc.Stats
---@field compiles integer
---@field disk_hits integer
---@field launches integer
---@field interpreted integer the launches that needed no kernel of their own
---@field schedules? string[] how the last 256 launches ran, oldest first; the names may change
---@field bytes_in_use integer
---@field bytes_pooled integer idle blocks, and CUDA's reserve of local memory

---A complex scalar.
---@class gpufunc.Complex
---@field re number
---@field im number
---@operator add(number|gpufunc.Complex): gpufunc.Complex
---@operator add(gpufunc.Array): gpufunc.Array
---@operator sub(number|gpufunc.Complex): gpufunc.Complex
---@operator sub(gpufunc.Array): gpufunc.Array
---@operator mul(number|gpufunc.Complex): gpufunc.Complex
---@operator mul(gpufunc.Array): gpufunc.Array
---@operator div(number|gpufunc.Complex): gpufunc.Complex
---@operator div(gpufunc.Array): gpufunc.Array
---@operator pow(number|gpufunc.Complex): gpufunc.Complex
---@operator pow(gpufunc.Array): gpufunc.Array
---@operator unm: gpufunc.Complex

---@class gpufunc
---@field _VERSION string
local gpu = {}

---Up to 8 dimensions of one dtype, on one device. Indices and axes count from 1.
---@class gpufunc.Array
---@field shape integer[]
---@field ndim integer
---@field size integer
---@field dtype gpufunc.DType
---@field device string in full, such as "cuda:0"
---@field [integer] any an element of a 1-d array, or a view of a row; nil outside 1..#x
---@field [table|gpufunc.Array] any what a subscript, an index array or a mask picks
---@operator add(gpufunc.Operand): gpufunc.Array
---@operator sub(gpufunc.Operand): gpufunc.Array
---@operator mul(gpufunc.Operand): gpufunc.Array
---@operator div(gpufunc.Operand): gpufunc.Array
---@operator idiv(gpufunc.Operand): gpufunc.Array
---@operator mod(gpufunc.Operand): gpufunc.Array
---@operator pow(gpufunc.Operand): gpufunc.Array
---@operator band(gpufunc.Operand): gpufunc.Array
---@operator bor(gpufunc.Operand): gpufunc.Array
---@operator bxor(gpufunc.Operand): gpufunc.Array
---@operator shl(gpufunc.Operand): gpufunc.Array
---@operator shr(gpufunc.Operand): gpufunc.Array
---@operator unm: gpufunc.Array
---@operator bnot: gpufunc.Array
---@operator len: integer
local Array = {}

---A column of strings, which cannot be changed.
---@class gpufunc.Strings
---@field shape integer[]
---@field ndim integer
---@field size integer
---@field dtype "string"
---@field device string
---@field [integer] any a string of a 1-d column, or a row; nil outside 1..#x
---@operator len: integer
local Strings = {}

---A runtime function. A call on arrays is deferred, and a call on plain values returns plain values.
---@class gpufunc.Function
---@overload fun(...: any): ...: any
local Function = {}

---A function of indices that writes to arrays.
---@class gpufunc.Kernel
local Kernel = {}

---@class gpufunc.CudaKernel
local CudaKernel = {}

-- Devices -----------------------------------------------------------------------------------------

---The devices that can be used.
---@return { name: string, description: string, memory: integer }[]
function gpu.devices() end

---Sets the default device if one is named, and returns its full name.
---@param name? gpufunc.Device
---@return string
function gpu.device(name) end

---Sets whether functions are interpreted or compiled, if a tier is named, and returns the setting.
---@param tier? "auto"|"interpreted"|"compiled"
---@return string
function gpu.tier(tier) end

---Waits for launched work, and raises the oldest error that has not been raised.
function gpu.synchronize() end

---Wall-clock seconds, after a wait for the default device.
---@return number
function gpu.clock() end

---A function that does what `fn` does, as one kernel where it can. With `strict`, a call of the host's
---functions, such as `print`, raises.
---@generic F: function
---@param fn F
---@param opts? { strict: boolean? }
---@return F
function gpu.compile(fn, opts) end

---A function that gives the gradient of `fn`'s first result, a real number or a 0-d array, in one of its arguments.
---@param fn function
---@param position integer? 1 by default
---@return fun(...): any
function gpu.grad(fn, position) end

---The same, but the function gives the value, the gradient, and then `fn`'s other results.
---@param fn function
---@param position integer? 1 by default
---@return fun(...): any, any, ...
function gpu.value_and_grad(fn, position) end

---The same number, array or nest of those, with no derivative.
---@generic T
---@param x T
---@return T
function gpu.detach(x) end

---`fn`, with its intermediates computed again in the backward pass instead of stored.
---@generic F: function
---@param fn F
---@return F
function gpu.checkpoint(fn) end

---@class gpufunc.ProfileRow
---@field where string "file:line"
---@field kind "kernel"|"compile"|"copy"|"wait"|"fallback"
---@field calls integer
---@field seconds number
---@field bytes integer
---@field note string? why a compile, a wait or a fallback happened

---It prints as a table.
---@class gpufunc.Report
---@field rows gpufunc.ProfileRow[] the costliest first
---@field seconds number
---@field save fun(self: gpufunc.Report, path: string) writes a Chrome trace

---Calls `fn(...)`, and returns where its time went, and then its results.
---@param fn function
---@param ... any
---@return gpufunc.Report
---@return any ...
function gpu.profile(fn, ...) end

---Counts for this Lua state.
---@param with_schedules? boolean
---@return gpufunc.Stats
function gpu.stats(with_schedules) end

---A report of the devices and libraries that were found, and why others were not.
---@return string
function gpu.info() end

-- Making arrays -----------------------------------------------------------------------------------

---From nested lists, a single value, or another array.
---@param data any
---@param opts? gpufunc.ArrayOptions|gpufunc.DType
---@return gpufunc.Array
function gpu.array(data, opts) end

---Zeros; f64 by default.
---@param shape gpufunc.Shape
---@param opts? gpufunc.ArrayOptions|gpufunc.DType
---@return gpufunc.Array
function gpu.zeros(shape, opts) end

---Ones; f64 by default.
---@param shape gpufunc.Shape
---@param opts? gpufunc.ArrayOptions|gpufunc.DType
---@return gpufunc.Array
function gpu.ones(shape, opts) end

---An uninitialised array; f64 by default.
---@param shape gpufunc.Shape
---@param opts? gpufunc.ArrayOptions|gpufunc.DType
---@return gpufunc.Array
function gpu.empty(shape, opts) end

---Zeros in the shape of `x`, and by default in its dtype and on its device.
---@param x gpufunc.Array
---@param opts? gpufunc.ArrayOptions|gpufunc.DType
---@return gpufunc.Array
function gpu.zeros_like(x, opts) end

---Ones in the shape of `x`, and by default in its dtype and on its device.
---@param x gpufunc.Array
---@param opts? gpufunc.ArrayOptions|gpufunc.DType
---@return gpufunc.Array
function gpu.ones_like(x, opts) end

---The identity matrix; f64 by default.
---@param n integer
---@param opts? gpufunc.ArrayOptions|gpufunc.DType
---@return gpufunc.Array
function gpu.eye(n, opts) end

---An array filled with one value.
---@param shape gpufunc.Shape
---@param value gpufunc.Element
---@param opts? gpufunc.ArrayOptions|gpufunc.DType
---@return gpufunc.Array
function gpu.full(shape, value, opts) end

---From `first` to `last`, inclusive.
---@param first number
---@param last number
---@param step? number 1 by default
---@param opts? gpufunc.ArrayOptions|gpufunc.DType
---@return gpufunc.Array
---@overload fun(first: number, last: number, opts: gpufunc.ArrayOptions|gpufunc.DType): gpufunc.Array
function gpu.arange(first, last, step, opts) end

---Evenly spaced numbers, with both ends exact.
---@param first number
---@param last number
---@param count number
---@param opts? gpufunc.ArrayOptions|gpufunc.DType
---@return gpufunc.Array
function gpu.linspace(first, last, count, opts) end

---Uniform floats from 0 to below 1.
---@param shape gpufunc.Shape
---@param opts? gpufunc.ArrayOptions|gpufunc.DType
---@return gpufunc.Array
function gpu.rand(shape, opts) end

---Standard normal floats.
---@param shape gpufunc.Shape
---@param opts? gpufunc.ArrayOptions|gpufunc.DType
---@return gpufunc.Array
function gpu.randn(shape, opts) end

---Uniform integers from `low` to `high`, inclusive.
---@param low integer
---@param high integer
---@param shape gpufunc.Shape
---@param opts? gpufunc.ArrayOptions|gpufunc.DType
---@return gpufunc.Array
function gpu.randint(low, high, shape, opts) end

---The integers from 1 to `n`, in a random order.
---@param n integer
---@param opts? gpufunc.ArrayOptions|gpufunc.DType
---@return gpufunc.Array
function gpu.permutation(n, opts) end

---Starts a random sequence that is the same in every process.
---@param seed integer
function gpu.seed(seed) end

---From row-major elements in the machine's byte order.
---@param bytes string
---@param shape gpufunc.Shape
---@param opts? gpufunc.ArrayOptions|gpufunc.DType
---@return gpufunc.Array
function gpu.frombytes(bytes, shape, opts) end

---A copy of the row-major elements at a pointer or in an array of LuaJIT's FFI.
---@param buffer ffi.cdata*
---@param shape? gpufunc.Shape by default, that of an FFI array of numbers
---@param opts? gpufunc.ArrayOptions|gpufunc.DType the dtype is by default that of the buffer's elements
---@return gpufunc.Array
function gpu.frombuffer(buffer, shape, opts) end

---Joins arrays along an axis that they have.
---@param arrays gpufunc.Array[]
---@param axis? integer 1 by default
---@return gpufunc.Array
function gpu.concat(arrays, axis) end

---Joins arrays along a new axis.
---@param arrays gpufunc.Array[]
---@param axis? integer 1 by default
---@return gpufunc.Array
function gpu.stack(arrays, axis) end

-- Reading and writing -----------------------------------------------------------------------------

---All the elements, as nested lists; of a 0-d array, its element.
---@return any
function Array:totable() end

---The elements, row-major, in the machine's byte order.
---@return string
function Array:tobytes() end

---Copies the elements, row-major, to a pointer or an array of LuaJIT's FFI.
---@param buffer ffi.cdata*
---@param size? integer the bytes that the buffer has, to be checked
---@return ffi.cdata* buffer
function Array:tobuffer(buffer, size) end

---One element.
---@param ... integer an index for each axis
---@return any
function Array:get(...) end

---The only element.
---@return any
function Array:item() end

---Writes one element.
---@param ... gpufunc.Element an index for each axis, and then the value
function Array:set(...) end

---Writes one value everywhere.
---@param value gpufunc.Element
---@return gpufunc.Array self
function Array:fill(value) end

---Writes a source, broadcast and cast. It may read this array.
---@param source any an array, a value or nested lists
---@return gpufunc.Array self
function Array:assign(source) end

---Computes a deferred array now.
---@return gpufunc.Array self
function Array:eval() end

---Releases it now. Views and expressions made earlier stay valid.
function Array:free() end

-- Views and copies --------------------------------------------------------------------------------

---A view, or a copy if the strides allow none.
---@param shape gpufunc.Shape one extent may be -1
---@return gpufunc.Array
function Array:reshape(shape) end

---A view with its axes reordered.
---@param axes? integer[] reversed by default
---@return gpufunc.Array
function Array:transpose(axes) end

---A view of a range along an axis, inclusive. Negative bounds count from the end.
---@param axis integer
---@param first? integer
---@param last? integer
---@param step? integer
---@return gpufunc.Array
function Array:slice(axis, first, last, step) end

---A view of one index along an axis, without that axis.
---@param axis integer
---@param index integer
---@return gpufunc.Array
function Array:select(axis, index) end

---Every `select` along an axis.
---@param axis? integer
---@return gpufunc.Array ...
function Array:unbind(axis) end

---A view with a new axis of extent 1.
---@param axis integer
---@return gpufunc.Array
function Array:unsqueeze(axis) end

---A view without this axis of extent 1, or without all of them.
---@param axis? integer
---@return gpufunc.Array
function Array:squeeze(axis) end

---A view in reverse order.
---@param axis? integer all by default
---@return gpufunc.Array
function Array:flip(axis) end

---A view of a diagonal of the last two axes.
---@param offset? integer positive above the main diagonal
---@return gpufunc.Array
function Array:diagonal(offset) end

---A read-only view that repeats the elements.
---@param shape gpufunc.Shape
---@return gpufunc.Array
function Array:broadcast_to(shape) end

---A contiguous copy.
---@return gpufunc.Array
function Array:copy() end

---A deferred cast. Floats become integers by truncating and saturating; integers wrap.
---@param dtype gpufunc.DType
---@return gpufunc.Array
function Array:astype(dtype) end

---A copy on a device.
---@param device gpufunc.Device
---@return gpufunc.Array
function Array:to(device) end

---Moves element `i` to `i + shift`, wrapping round.
---@param shift integer
---@param axis? integer without one, in row-major order
---@return gpufunc.Array
function Array:roll(shift, axis) end

---A copy with zeros below a diagonal of the last two axes.
---@param offset? integer
---@return gpufunc.Array
function Array:triu(offset) end

---A copy with zeros above a diagonal of the last two axes.
---@param offset? integer
---@return gpufunc.Array
function Array:tril(offset) end

---Each element less the one before it.
---@param axis? integer the last by default
---@return gpufunc.Array
function Array:diff(axis) end

---A copy with more elements around it.
---@param widths integer[][] a {before, after} for each axis
---@param boundary? any as for `stencil`, or a list with one for each axis; 0 by default
---@return gpufunc.Array
function Array:pad(widths, boundary) end

---The elements at these indices, bounds checked.
---@param indices gpufunc.Array|any
---@param axis? integer without one, in row-major order
---@return gpufunc.Array
function Array:take(indices, axis) end

---Writes where `take` would read. Of repeated indices, the last wins.
---@param indices gpufunc.Array|any
---@param values any
---@param axis? integer without one, in row-major order
---@return gpufunc.Array self
function Array:put(indices, values, axis) end

---Adds where `take` would read. Repeated indices all count, in order.
---@param indices gpufunc.Array|any
---@param values any
---@param axis? integer without one, in row-major order
---@return gpufunc.Array self
function Array:add_at(indices, values, axis) end

---From each line along an axis, the elements at that line's indices.
---@param indices gpufunc.Array|any with as many axes as this array
---@param axis? integer the last by default
---@return gpufunc.Array
function Array:take_along(indices, axis) end

---The elements where a mask is true.
---@param mask gpufunc.Array|any
---@param axis? integer without one, in row-major order
---@return gpufunc.Array
function Array:compress(mask, axis) end

---The indices of the elements that are not zero: an array for each axis.
---@return gpufunc.Array ...
function Array:nonzero() end

-- Reductions and scans ----------------------------------------------------------------------------

---The sum; i64 for integers and booleans. Without axes, a Lua value.
---@param axes gpufunc.Axes
---@param opts? gpufunc.ReduceOptions
---@return gpufunc.Array
---@overload fun(self: gpufunc.Array): number
---@overload fun(self: gpufunc.Array, axes: nil, opts: gpufunc.ReduceOptions): any
---@overload fun(self: gpufunc.Array, opts: gpufunc.ReduceOptions): any
function Array:sum(axes, opts) end

---The product. Without axes, a Lua value.
---@param axes gpufunc.Axes
---@param opts? gpufunc.ReduceOptions
---@return gpufunc.Array
---@overload fun(self: gpufunc.Array): number
---@overload fun(self: gpufunc.Array, axes: nil, opts: gpufunc.ReduceOptions): any
---@overload fun(self: gpufunc.Array, opts: gpufunc.ReduceOptions): any
function Array:prod(axes, opts) end

---The least element; NaN if there is one. Without axes, a Lua value.
---@param axes gpufunc.Axes
---@param opts? gpufunc.ReduceOptions
---@return gpufunc.Array
---@overload fun(self: gpufunc.Array): number
---@overload fun(self: gpufunc.Array, axes: nil, opts: gpufunc.ReduceOptions): any
---@overload fun(self: gpufunc.Array, opts: gpufunc.ReduceOptions): any
function Array:min(axes, opts) end

---The greatest element; NaN if there is one. Without axes, a Lua value.
---@param axes gpufunc.Axes
---@param opts? gpufunc.ReduceOptions
---@return gpufunc.Array
---@overload fun(self: gpufunc.Array): number
---@overload fun(self: gpufunc.Array, axes: nil, opts: gpufunc.ReduceOptions): any
---@overload fun(self: gpufunc.Array, opts: gpufunc.ReduceOptions): any
function Array:max(axes, opts) end

---The mean. Without axes, a Lua value.
---@param axes gpufunc.Axes
---@param opts? gpufunc.ReduceOptions
---@return gpufunc.Array
---@overload fun(self: gpufunc.Array): number
---@overload fun(self: gpufunc.Array, axes: nil, opts: gpufunc.ReduceOptions): any
---@overload fun(self: gpufunc.Array, opts: gpufunc.ReduceOptions): any
function Array:mean(axes, opts) end

---The variance. Without axes, a Lua value.
---@param axes gpufunc.Axes
---@param opts? gpufunc.VarianceOptions
---@return gpufunc.Array
---@overload fun(self: gpufunc.Array): number
---@overload fun(self: gpufunc.Array, axes: nil, opts: gpufunc.VarianceOptions): any
---@overload fun(self: gpufunc.Array, opts: gpufunc.VarianceOptions): any
function Array:var(axes, opts) end

---The standard deviation. Without axes, a Lua value.
---@param axes gpufunc.Axes
---@param opts? gpufunc.VarianceOptions
---@return gpufunc.Array
---@overload fun(self: gpufunc.Array): number
---@overload fun(self: gpufunc.Array, axes: nil, opts: gpufunc.VarianceOptions): any
---@overload fun(self: gpufunc.Array, opts: gpufunc.VarianceOptions): any
function Array:std(axes, opts) end

---The position of the first least element or NaN. Without axes, a Lua value.
---@param axes gpufunc.Axes
---@param opts? gpufunc.ReduceOptions
---@return gpufunc.Array
---@overload fun(self: gpufunc.Array): integer
---@overload fun(self: gpufunc.Array, axes: nil, opts: gpufunc.ReduceOptions): any
---@overload fun(self: gpufunc.Array, opts: gpufunc.ReduceOptions): any
function Array:argmin(axes, opts) end

---The position of the first greatest element or NaN. Without axes, a Lua value.
---@param axes gpufunc.Axes
---@param opts? gpufunc.ReduceOptions
---@return gpufunc.Array
---@overload fun(self: gpufunc.Array): integer
---@overload fun(self: gpufunc.Array, axes: nil, opts: gpufunc.ReduceOptions): any
---@overload fun(self: gpufunc.Array, opts: gpufunc.ReduceOptions): any
function Array:argmax(axes, opts) end

---Whether some element is not zero. Without axes, a Lua value.
---@param axes gpufunc.Axes
---@param opts? gpufunc.ReduceOptions
---@return gpufunc.Array
---@overload fun(self: gpufunc.Array): boolean
---@overload fun(self: gpufunc.Array, axes: nil, opts: gpufunc.ReduceOptions): any
---@overload fun(self: gpufunc.Array, opts: gpufunc.ReduceOptions): any
function Array:any(axes, opts) end

---Whether no element is zero. Without axes, a Lua value.
---@param axes gpufunc.Axes
---@param opts? gpufunc.ReduceOptions
---@return gpufunc.Array
---@overload fun(self: gpufunc.Array): boolean
---@overload fun(self: gpufunc.Array, axes: nil, opts: gpufunc.ReduceOptions): any
---@overload fun(self: gpufunc.Array, opts: gpufunc.ReduceOptions): any
function Array:all(axes, opts) end

---Sums to a shape that broadcasts to this one.
---@param shape gpufunc.Shape
---@return gpufunc.Array
function Array:sum_to(shape) end

---The left fold of a function over the elements. Without axes, a Lua value.
---@param fn gpufunc.Callable
---@param init gpufunc.Element the first state
---@param axes? gpufunc.Axes
---@param opts? gpufunc.ReduceOptions
---@return any
function Array:reduce(fn, init, axes, opts) end

---The running sum.
---@param axis? integer without one, in row-major order
---@return gpufunc.Array
function Array:cumsum(axis) end

---The running product.
---@param axis? integer without one, in row-major order
---@return gpufunc.Array
function Array:cumprod(axis) end

---Every state of the left fold of a function.
---@param fn gpufunc.Callable
---@param init gpufunc.Element the first state
---@param axis? integer without one, in row-major order
---@return gpufunc.Array
function Array:scan(fn, init, axis) end

---How often each of 1..bins occurs, or the sum of its weights.
---@param bins? integer
---@param weights? gpufunc.Array|any
---@return gpufunc.Array
function Array:bincount(bins, weights) end

-- Order -------------------------------------------------------------------------------------------

---A copy in a stable order, with NaN last.
---@param axis? integer|{ descending: boolean? } the last by default; the options may stand here
---@param opts? { descending: boolean? }
---@return gpufunc.Array
function Array:sort(axis, opts) end

---The positions that `sort` takes its elements from.
---@param axis? integer|{ descending: boolean? } the last by default; the options may stand here
---@param opts? { descending: boolean? }
---@return gpufunc.Array
function Array:argsort(axis, opts) end

---The `k` largest elements, largest first.
---@param k integer
---@param axis? integer|{ smallest: boolean? } the last by default; the options may stand here
---@param opts? { smallest: boolean? }
---@return gpufunc.Array values
---@return gpufunc.Array positions
function Array:topk(k, axis, opts) end

---The median. Without axes, a Lua value.
---@param axes? gpufunc.Axes|gpufunc.ReduceOptions all by default; the options may stand here
---@param opts? gpufunc.ReduceOptions
---@return any
function Array:median(axes, opts) end

---A quantile, interpolated linearly. A list of them adds a first axis.
---@param q number|number[] from 0 to 1
---@param axes? gpufunc.Axes|gpufunc.ReduceOptions all by default; the options may stand here
---@param opts? gpufunc.ReduceOptions
---@return any
function Array:quantile(q, axes, opts) end

---The distinct values, sorted.
---@return gpufunc.Array values
---@return gpufunc.Array counts
---@return gpufunc.Array inverse each element's position among the values
function Array:unique() end

---Where each value would go in this sorted 1-d array. A number gives a number.
---@param values any
---@param opts? { side: "left"|"right"? }
---@return any
function Array:searchsorted(values, opts) end

---Counts the elements in bins of equal width.
---@param bins integer
---@param opts? { range: number[]?, weights: any }
---@return gpufunc.Array counts
---@return gpufunc.Array edges
function Array:histogram(bins, opts) end

-- Elementwise functions ---------------------------------------------------------------------------

---Elementwise `==`.
---@param other gpufunc.Operand
---@return gpufunc.Array
function Array:eq(other) end

---Elementwise `~=`.
---@param other gpufunc.Operand
---@return gpufunc.Array
function Array:ne(other) end

---Elementwise `<`.
---@param other gpufunc.Operand
---@return gpufunc.Array
function Array:lt(other) end

---Elementwise `<=`.
---@param other gpufunc.Operand
---@return gpufunc.Array
function Array:le(other) end

---Elementwise `>`.
---@param other gpufunc.Operand
---@return gpufunc.Array
function Array:gt(other) end

---Elementwise `>=`.
---@param other gpufunc.Operand
---@return gpufunc.Array
function Array:ge(other) end

---Whether all elements are equal, or finite and within `atol + rtol * abs(b)`.
---@param a any
---@param b any
---@param opts? { rtol: number?, atol: number? } 1e-5 and 1e-8 by default
---@return boolean
function gpu.allclose(a, b, opts) end

-- These broadcast over arrays, take plain numbers too, and work inside mapped functions.

---The magnitude.
---@param x gpufunc.Operand
---@return any
function gpu.abs(x) end

---The sign: -1, 0 or 1.
---@generic T
---@param x T
---@return T
function gpu.sign(x) end

---Rounds down.
---@generic T
---@param x T
---@return T
function gpu.floor(x) end

---Rounds up.
---@generic T
---@param x T
---@return T
function gpu.ceil(x) end

---Rounds towards zero.
---@generic T
---@param x T
---@return T
function gpu.trunc(x) end

---Rounds to the nearest, ties to even.
---@generic T
---@param x T
---@return T
function gpu.round(x) end

---The square root.
---@generic T
---@param x T
---@return T
function gpu.sqrt(x) end

---The cube root.
---@generic T
---@param x T
---@return T
function gpu.cbrt(x) end

---e^x.
---@generic T
---@param x T
---@return T
function gpu.exp(x) end

---2^x.
---@generic T
---@param x T
---@return T
function gpu.exp2(x) end

---e^x - 1, accurate near 0.
---@generic T
---@param x T
---@return T
function gpu.expm1(x) end

---The logarithm to base 2.
---@generic T
---@param x T
---@return T
function gpu.log2(x) end

---The logarithm to base 10.
---@generic T
---@param x T
---@return T
function gpu.log10(x) end

---log(1 + x), accurate near 0.
---@generic T
---@param x T
---@return T
function gpu.log1p(x) end

---The sine.
---@generic T
---@param x T
---@return T
function gpu.sin(x) end

---The cosine.
---@generic T
---@param x T
---@return T
function gpu.cos(x) end

---The tangent.
---@generic T
---@param x T
---@return T
function gpu.tan(x) end

---The inverse sine.
---@generic T
---@param x T
---@return T
function gpu.asin(x) end

---The inverse cosine.
---@generic T
---@param x T
---@return T
function gpu.acos(x) end

---The hyperbolic sine.
---@generic T
---@param x T
---@return T
function gpu.sinh(x) end

---The hyperbolic cosine.
---@generic T
---@param x T
---@return T
function gpu.cosh(x) end

---The hyperbolic tangent.
---@generic T
---@param x T
---@return T
function gpu.tanh(x) end

---The inverse hyperbolic sine.
---@generic T
---@param x T
---@return T
function gpu.asinh(x) end

---The inverse hyperbolic cosine.
---@generic T
---@param x T
---@return T
function gpu.acosh(x) end

---The inverse hyperbolic tangent.
---@generic T
---@param x T
---@return T
function gpu.atanh(x) end

---The error function.
---@generic T
---@param x T
---@return T
function gpu.erf(x) end

---1 - erf(x), accurate for large x.
---@generic T
---@param x T
---@return T
function gpu.erfc(x) end

---The logarithm of the magnitude of the gamma function.
---@generic T
---@param x T
---@return T
function gpu.lgamma(x) end

---Whether it is NaN.
---@param x gpufunc.Operand
---@return any
function gpu.isnan(x) end

---Whether it is infinite.
---@param x gpufunc.Operand
---@return any
function gpu.isinf(x) end

---Whether it is neither infinite nor NaN.
---@param x gpufunc.Operand
---@return any
function gpu.isfinite(x) end

---Whether the sign bit is set.
---@param x gpufunc.Operand
---@return any
function gpu.signbit(x) end

---The real part.
---@param x gpufunc.Operand
---@return any
function gpu.real(x) end

---The imaginary part.
---@param x gpufunc.Operand
---@return any
function gpu.imag(x) end

---The complex conjugate.
---@generic T
---@param x T
---@return T
function gpu.conj(x) end

---The argument, in radians.
---@param x gpufunc.Operand
---@return any
function gpu.angle(x) end

---The natural logarithm.
---@generic T
---@param x T
---@return T
function gpu.log(x) end

---The inverse tangent.
---@generic T
---@param x T
---@return T
function gpu.atan(x) end

---The angle of the point (x, y).
---@param y gpufunc.Operand
---@param x gpufunc.Operand
---@return any
function gpu.atan2(y, x) end

---sqrt(x^2 + y^2), without overflow.
---@param x gpufunc.Operand
---@param y gpufunc.Operand
---@return any
function gpu.hypot(x, y) end

---The same as `a // b`.
---@param a gpufunc.Operand
---@param b gpufunc.Operand
---@return any
function gpu.idiv(a, b) end

---The same as `a & b`.
---@param a gpufunc.Operand
---@param b gpufunc.Operand
---@return any
function gpu.band(a, b) end

---The same as `a | b`.
---@param a gpufunc.Operand
---@param b gpufunc.Operand
---@return any
function gpu.bor(a, b) end

---The same as `a ~ b`.
---@param a gpufunc.Operand
---@param b gpufunc.Operand
---@return any
function gpu.bxor(a, b) end

---The same as `a << b`.
---@param a gpufunc.Operand
---@param b gpufunc.Operand
---@return any
function gpu.lshift(a, b) end

---The same as `a >> b`.
---@param a gpufunc.Operand
---@param b gpufunc.Operand
---@return any
function gpu.rshift(a, b) end

---The same as `~a`.
---@param a gpufunc.Operand
---@return any
function gpu.bnot(a) end

---The magnitude of `x` with the sign of `y`.
---@param x gpufunc.Operand
---@param y gpufunc.Operand
---@return any
function gpu.copysign(x, y) end

---The lesser; NaN if either is.
---@param x gpufunc.Operand
---@param y gpufunc.Operand
---@return any
function gpu.minimum(x, y) end

---The greater; NaN if either is.
---@param x gpufunc.Operand
---@param y gpufunc.Operand
---@return any
function gpu.maximum(x, y) end

---`x`, limited to the range between two bounds.
---@param x gpufunc.Operand
---@param low gpufunc.Operand
---@param high gpufunc.Operand
---@return any
function gpu.clamp(x, low, high) end

---`x` where the condition holds, and `y` elsewhere.
---@param condition gpufunc.Operand
---@param x gpufunc.Operand
---@param y gpufunc.Operand
---@return any
function gpu.where(condition, x, y) end

---A complex scalar, or an array if either part is one.
---@param re gpufunc.Operand
---@param im? gpufunc.Operand
---@return any
function gpu.complex(re, im) end

-- Each of those is a method too.
Array.abs = gpu.abs
Array.sign = gpu.sign
Array.floor = gpu.floor
Array.ceil = gpu.ceil
Array.trunc = gpu.trunc
Array.round = gpu.round
Array.sqrt = gpu.sqrt
Array.cbrt = gpu.cbrt
Array.exp = gpu.exp
Array.exp2 = gpu.exp2
Array.expm1 = gpu.expm1
Array.log2 = gpu.log2
Array.log10 = gpu.log10
Array.log1p = gpu.log1p
Array.sin = gpu.sin
Array.cos = gpu.cos
Array.tan = gpu.tan
Array.asin = gpu.asin
Array.acos = gpu.acos
Array.sinh = gpu.sinh
Array.cosh = gpu.cosh
Array.tanh = gpu.tanh
Array.asinh = gpu.asinh
Array.acosh = gpu.acosh
Array.atanh = gpu.atanh
Array.erf = gpu.erf
Array.erfc = gpu.erfc
Array.lgamma = gpu.lgamma
Array.isnan = gpu.isnan
Array.isinf = gpu.isinf
Array.isfinite = gpu.isfinite
Array.signbit = gpu.signbit
Array.real = gpu.real
Array.imag = gpu.imag
Array.conj = gpu.conj
Array.angle = gpu.angle
Array.log = gpu.log
Array.atan = gpu.atan
Array.atan2 = gpu.atan2
Array.hypot = gpu.hypot
Array.copysign = gpu.copysign
Array.minimum = gpu.minimum
Array.maximum = gpu.maximum
Array.clamp = gpu.clamp
Array.where = gpu.where
Array.complex = gpu.complex

-- Strings -----------------------------------------------------------------------------------------

---@param list string[]
---@param opts? { device: gpufunc.Device? }
---@return gpufunc.Strings
function gpu.strings(list, opts) end

---@return any strings a list, or nested lists
function Strings:totable() end

---@param fn gpufunc.Callable
---@param ... any further operands
---@return any ...
function Strings:map(fn, ...) end

---@param device gpufunc.Device
---@return gpufunc.Strings
function Strings:to(device) end

---@param indices gpufunc.Array|integer[]
---@return gpufunc.Strings
function Strings:take(indices) end

---@param mask gpufunc.Array
---@return gpufunc.Strings
function Strings:compress(mask) end

-- Functions ---------------------------------------------------------------------------------------

---Makes a runtime function from a Lua function or from its source.
---@param fn gpufunc.Callable
---@param opts? gpufunc.FunctionOptions
---@return gpufunc.Function
---@overload fun(parameters: string, body: string, opts?: gpufunc.FunctionOptions): gpufunc.Function
function gpu.func(fn, opts) end

---Broadcasts a function over the operands, and launches now.
---@param fn gpufunc.Callable
---@param ... any arrays, Lua values or records
---@return gpufunc.Array|any
---@return gpufunc.Array|any ...
function gpu.map(fn, ...) end

---Calls a function with each row of a matrix, as a list. A list that it returns gives a matrix.
---@param fn function|string|gpufunc.Function
---@param x gpufunc.Array
---@param ... any matrices and vectors with as many rows, and Lua values
---@return any ...
function gpu.map_rows(fn, x, ...) end

---Broadcasts a function over this array and further operands, and launches now.
---@param fn gpufunc.Callable
---@param ... any arrays, Lua values or records
---@return gpufunc.Array|any
---@return gpufunc.Array|any ...
function Array:map(fn, ...) end

---Updates an array or a record in place, with the returned value or else the fields assigned.
---@generic T
---@param fn gpufunc.Callable
---@param target T
---@param ... any further operands
---@return T target
function gpu.apply(fn, target, ...) end

---Updates this array in place.
---@param fn gpufunc.Callable
---@param ... any further operands
---@return gpufunc.Array self
function Array:apply(fn, ...) end

---The deferred `fn(i, j, ..., operands)` at every index.
---@param shape gpufunc.Shape
---@param fn gpufunc.Callable
---@param ... any arrays, Lua values or records
---@return gpufunc.Array|any
---@return gpufunc.Array|any ...
function gpu.generate(shape, fn, ...) end

---The generated code for these operands, on their device.
---@param ... any
---@return string
function Function:source(...) end

---Compiles for a GPU that need not be present.
---@param target string such as "sm_90"
---@param ... any operands
---@return gpufunc.Compiled
function Function:compile(target, ...) end

---The derivative in one argument.
---@param argument? integer 1 by default
---@return gpufunc.Function
function Function:grad(argument) end

---A backward pass: a gradient for each operand, summed to that operand's shape.
---@param cotangent any a list, for several results
---@param ... any operands
---@return any ...
function Function:vjp(cotangent, ...) end

---Turns a list of records with the same fields into a table of arrays.
---@param records table[]
---@param opts? gpufunc.ArrayOptions|gpufunc.DType
---@return table
function gpu.columns(records, opts) end

---Turns a table of arrays into a list of records.
---@param columns table
---@return table[]
function gpu.rows(columns) end

---One record of a table of arrays; works inside functions too.
---@param columns table
---@param index integer
---@return table
function gpu.row(columns, index) end

-- Products ----------------------------------------------------------------------------------------

---The product of vectors, matrices or broadcast batches of matrices.
---@param a gpufunc.Array
---@param b gpufunc.Array
---@param opts? gpufunc.ProductOptions
---@return gpufunc.Array
function gpu.matmul(a, b, opts) end

Array.matmul = gpu.matmul

---A sum of products in Einstein's notation, as in `gpu.einsum("ij,jk->ik", a, b)`.
---@param spec string
---@param ... gpufunc.Array|gpufunc.ProductOptions the operands, and then perhaps the options
---@return gpufunc.Array
function gpu.einsum(spec, ...) end

-- Kernels, stencils and adapting ------------------------------------------------------------------

---Makes a kernel, which takes indices and then operands, and writes to arrays.
---@param fn gpufunc.Callable
---@param opts? gpufunc.KernelOptions
---@return gpufunc.Kernel
---@overload fun(parameters: string, body: string, opts?: gpufunc.KernelOptions): gpufunc.Kernel
function gpu.kernel(fn, opts) end

---Calls `fn(i, j, ..., operands)` at every index of a shape.
---@param shape gpufunc.Shape
---@param ... any operands
function Kernel:launch(shape, ...) end

---The same, with every index starting at `first`.
---@param first integer
---@param shape gpufunc.Shape
---@param ... any operands
function Kernel:launch_from(first, shape, ...) end

---The same, at the points of a list.
---@param points gpufunc.Array integers, with a row for each point
---@param ... any operands
function Kernel:launch_at(points, ...) end

---The generated code for this launch.
---@param shape gpufunc.Shape
---@param ... any operands
---@return string
function Kernel:source(shape, ...) end

---Compiles for a GPU that need not be present.
---@param target string such as "sm_90"
---@param shape gpufunc.Shape
---@param ... any operands
---@return gpufunc.Compiled
function Kernel:compile(target, shape, ...) end

---In a kernel, adds to an element atomically.
---@param array gpufunc.Array 1-d, or a row
---@param index integer
---@param value number
---@return number old
function gpu.atomic_add(array, index, value) end

---In a kernel, stores the minimum of an element and a value atomically.
---@param array gpufunc.Array 1-d, or a row
---@param index integer
---@param value number
---@return number old
function gpu.atomic_min(array, index, value) end

---In a kernel, stores the maximum of an element and a value atomically.
---@param array gpufunc.Array 1-d, or a row
---@param index integer
---@param value number
---@return number old
function gpu.atomic_max(array, index, value) end

---In a kernel, replaces an element atomically if it is as expected.
---@param array gpufunc.Array 1-d, or a row
---@param index integer
---@param expected number
---@param new number
---@return number old
function gpu.atomic_cas(array, index, expected, new) end

---In a cooperative kernel, gives this call's indices within its block.
---@return integer ... one for each axis, from 1
function gpu.thread() end

---In a cooperative kernel, gives the block's indices within the launch.
---@return integer ... one for each axis, from 1
function gpu.block() end

---In a cooperative kernel, makes an array of zeros that the block shares.
---@param shape integer|integer[]
---@param dtype? gpufunc.DType f64 by default
---@return gpufunc.Array
function gpu.shared(shape, dtype) end

---In a cooperative kernel, waits for the other calls of the block.
function gpu.barrier() end

---In a cooperative kernel, gives the sum of the block's values.
---@param value number
---@return number
function gpu.block_sum(value) end

---In a cooperative kernel, gives the least of the block's values.
---@param value number
---@return number
function gpu.block_min(value) end

---In a cooperative kernel, gives the greatest of the block's values.
---@param value number
---@return number
function gpu.block_max(value) end

---In a cooperative kernel, gives the sum of the block's values up to this call's own, in row-major order.
---@param value number
---@return number
function gpu.block_cumsum(value) end

---Makes a kernel from CUDA C.
---@param source string
---@param name string of its __global__ function
---@return gpufunc.CudaKernel
function gpu.cuda_kernel(source, name) end

---Launches it, with arrays for its pointers.
---@param opts gpufunc.LaunchOptions
---@param ... any arguments
function CudaKernel:launch(opts, ...) end

---Maps a function of each element's neighbours: `at(-1, 0)` is the one in the row before.
---@param fn (fun(at: (fun(...: integer): any), ...: any): ...: any)|gpufunc.Callable
---@param opts gpufunc.StencilOptions
---@param ... any further operands
---@return gpufunc.Array|any
---@return gpufunc.Array|any ...
function Array:stencil(fn, opts, ...) end

---The same, and `x` may be a record of arrays of one shape, read as `at(-1, 0).u`.
---@param x gpufunc.Array|table
---@param fn (fun(at: (fun(...: integer): any), ...: any): ...: any)|gpufunc.Callable
---@param opts gpufunc.StencilOptions
---@param ... any further operands
---@return gpufunc.Array|any
---@return gpufunc.Array|any ...
function gpu.stencil(x, fn, opts, ...) end

---Copies nested tables, with their arrays moved and their float arrays cast.
---@generic T
---@param value T
---@param to gpufunc.AdaptOptions
---@return T
function gpu.adapt(value, to) end

-- Files and hosts ---------------------------------------------------------------------------------

---@class gpufunc.LoadOptions: gpufunc.ArrayOptions
---@field max_bytes? integer the most that the file's contents may expand to

---Reads an array from a .npy or .png file, or a table of arrays from a .npz file. The content decides which.
---@param path string
---@param opts? gpufunc.LoadOptions|gpufunc.DType
---@return gpufunc.Array|table
function gpu.load(path, opts) end

---Writes a table of arrays as .npz, a picture as .png, or an array under any other name as .npy.
---It replaces any old file atomically.
---@param path string
---@param x gpufunc.Array|table
function gpu.save(path, x) end

---Reads a table of numbers in text, as {rows, columns}.
---@param path string
---@param opts? gpufunc.LoadTextOptions|gpufunc.DType
---@return gpufunc.Array
function gpu.loadtxt(path, opts) end

---Writes an array of up to 2 dimensions as text.
---@param path string
---@param x gpufunc.Array
---@param opts? gpufunc.SaveTextOptions
function gpu.savetxt(path, x, opts) end

---Shares the memory. Whoever takes the tensor must call its deleter.
---@param opts? gpufunc.DLPackOptions
---@return lightuserdata tensor a DLManagedTensorVersioned
function Array:todlpack(opts) end

---Takes over a DLPack tensor, with no copy.
---@param tensor lightuserdata a DLManagedTensorVersioned
---@param opts? gpufunc.DLPackOptions
---@return gpufunc.Array
function gpu.fromdlpack(tensor, opts) end

return gpu
