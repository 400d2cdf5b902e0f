"""Numba's side of the sweep. Each loop sees a packed array as (before, the axis, after)."""

import math

import numpy as np
from numba import njit, prange

from peers.numba_rows import loops

CHUNK = 1024  # columns for one thread


@loops
def affine(out, x):
    for i in prange(len(x)):
        out[i] = x[i] * 3 + 1


def along_lines(step):
    """Makes a loop that folds each line by `step`, and can keep the running values."""

    @loops
    def fold(out, x):
        before, length, after = x.shape
        chunks, keeps_all = (after + CHUNK - 1) // CHUNK, out.shape[1] == length
        for item in prange(before * chunks):
            i, first = item // chunks, item % chunks * CHUNK
            if after == 1 and not keeps_all:
                total = out.dtype.type(x[i, 0, 0])
                for j in range(1, length):
                    total = step(total, x[i, j, 0])
                out[i, 0, 0] = total
                continue
            end = min(first + CHUNK, after)
            out[i, 0, first:end] = x[i, 0, first:end]
            for j in range(1, length):
                last, own = (j - 1, j) if keeps_all else (0, 0)
                for k in range(first, end):
                    out[i, own, k] = step(out[i, last, k], x[i, j, k])

    return fold


ADD = along_lines(njit(lambda a, b: a + b, fastmath=True))
GREATER = along_lines(njit(lambda a, b: max(a, b), fastmath=True))


def function(name, axis):
    def run(x):
        if name == "affine":
            out = np.empty(x.shape, x.dtype)
            affine(out.reshape(-1), np.ascontiguousarray(x).reshape(-1))
            return out
        lines = np.ascontiguousarray(x).reshape(math.prod(x.shape[:axis]), x.shape[axis], -1)
        dtype = x.dtype if name == "max" or x.dtype.kind in "fc" else "int64"
        out = np.empty(lines.shape if name == "cumsum" else (len(lines), 1, lines.shape[2]), dtype)
        (GREATER if name == "max" else ADD)(out, lines)
        return out

    return run
