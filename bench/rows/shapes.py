"""The peers' side of workloads.lua: a row for each operation along each axis."""

import numpy
from row import Row


def is_torch(xp):
    return xp.__name__ == "torch"


def copy(xp, axis, x):
    if is_torch(xp):
        return x.clone(memory_format=xp.contiguous_format)
    return x.copy() if xp.__name__ == "jax.numpy" else x.copy(order="C")


def softmax(xp, axis, x):
    if is_torch(xp):
        return xp.softmax(x, axis)
    e = xp.exp(x - x.max(axis, keepdims=True))
    return e / e.sum(axis, keepdims=True)


def take(xp, axis, x, indices):
    return x.index_select(axis, indices) if is_torch(xp) else xp.take(x, indices, axis)


def laplacian(xp, axis, x):
    return sum(xp.roll(x, shift, along) for along in range(3) for shift in (1, -1)) - 6 * x


def weights(xp, axis, x):
    first = x[tuple(slice(None if along == axis else 1) for along in range(x.ndim))]
    return copy(xp, axis, first)


def indices(xp, axis, x):
    drawn = numpy.arange(1, x.shape[axis] + 1) * 0x2C1B3C6D & 0xFFFFFFFF
    drawn = (drawn ^ drawn >> 15) * 0x297A2D39 & 0xFFFFFFFF
    drawn = (drawn ^ drawn >> 15) % x.shape[axis]
    return xp.asarray(drawn, device=x.device) if is_torch(xp) else xp.asarray(drawn)


OPERATIONS = {
    "copy": copy,
    "affine": lambda xp, axis, x: x * 3 + 1,
    "scale": lambda xp, axis, x, weights: x * weights,
    "sum": lambda xp, axis, x: x.sum(axis),
    "max": lambda xp, axis, x: xp.amax(x, axis),
    "argmax": lambda xp, axis, x: x.argmax(axis),
    "var": lambda xp, axis, x: x.var(axis, correction=0) if is_torch(xp) else x.var(axis),
    "cumsum": lambda xp, axis, x: x.cumsum(axis),
    "softmax": softmax,
    "take": take,
    "compress": lambda xp, axis, x: x[x >= 1],
    "laplacian": laplacian,
}
SECOND = {"scale": weights, "take": indices}


def row(name, axis):
    def function(xp, *inputs):
        return OPERATIONS[name](xp, axis, *inputs)

    def prepare(xp, x):
        return (x, SECOND[name](xp, axis, x)) if name in SECOND else (x,)

    # JAX cannot compile a result whose shape depends on data.
    peers = ("cupy", "torch", "compile", "numpy") if name == "compress" else None
    return Row(function, None, prepare, peers)


ROWS = {f"{name}_along_{axis + 1}": row(name, axis) for name in OPERATIONS for axis in range(5)}
