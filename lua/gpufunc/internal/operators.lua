-- Integer division and the bitwise operators, as functions. Being Lua, they work wherever the operators do.
local gpu = ...

function gpu.idiv(a, b) return a // b end
function gpu.band(a, b) return a & b end
function gpu.bor(a, b) return a | b end
function gpu.bxor(a, b) return a ~ b end
function gpu.bnot(a) return ~a end
function gpu.lshift(a, b) return a << b end
function gpu.rshift(a, b) return a >> b end
