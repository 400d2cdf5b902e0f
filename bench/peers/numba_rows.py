"""Numba's side of the CPU's rows: parallel loops in f32, with fastmath so that sums vectorise."""

import math

import numpy as np
from numba import float32 as f32
from numba import get_num_threads, njit, prange

loops = njit(parallel=True, fastmath=True, error_model="numpy")


def with_result(function):
    """NumPy makes the result: it asks for huge pages, and Numba does not."""
    compiled = loops(function)

    def run(*inputs):
        result = np.empty(np.broadcast_shapes(*(x.shape for x in inputs)), "float32")
        compiled(result, *inputs)
        return result

    return run


@with_result
def saxpy(out, x, y):
    for i in prange(len(x)):
        out[i] = f32(2.5) * x[i] + y[i]


@with_result
def gelu(out, xs):
    for i in prange(len(xs)):
        x = xs[i]
        inner = f32(0.7978845608028654) * (x + f32(0.044715) * x * x * x)
        out[i] = f32(0.5) * x * (f32(1) + math.tanh(inner))


@njit(fastmath=True)
def normal_cdf(x):
    return f32(0.5) * (f32(1) + math.erf(x * f32(0.7071067811865476)))


@with_result
def black_scholes(out, spot, strike, years):
    for i in prange(len(spot)):
        spread = f32(0.3) * math.sqrt(years[i])
        d1 = (math.log(spot[i] / strike[i]) + f32(0.065) * years[i]) / spread
        discounted = strike[i] * math.exp(f32(-0.02) * years[i])
        out[i] = spot[i] * normal_cdf(d1) - discounted * normal_cdf(d1 - spread)


@with_result
def mandelbrot(out, x, y):
    """Each thread takes rows from all over the picture, since their costs differ."""
    threads = get_num_threads()
    for thread in prange(threads):
        for i in range(thread, len(y), threads):
            for j in range(len(x)):
                cr, ci = f32(3) * x[j] - f32(3.5), f32(3) * y[i, 0] - f32(3)
                zr, zi, count = f32(0), f32(0), 0
                while count < 256 and zr * zr + zi * zi <= 4:
                    zr, zi = zr * zr - zi * zi + cr, f32(2) * zr * zi + ci
                    count += 1
                out[i, j] = count


@loops
def sum(x):
    total = f32(0)
    for i in prange(len(x)):
        total += x[i]
    return total


@loops
def distance(x, y):
    total = f32(0)
    for i in prange(len(x)):
        total += (x[i] - y[i]) ** 2
    return total


@loops
def add_rows(out, x):
    for i in prange(x.shape[0]):
        total = f32(0)
        for j in range(x.shape[1]):
            total += x[i, j]
        out[i] = total


def sum_rows(x):
    out = np.empty(len(x), "float32")
    add_rows(out, x)
    return out


@loops
def sum_columns(x):
    rows, columns = x.shape
    threads = get_num_threads()
    parts = np.zeros((threads, columns + 32), np.float32)  # apart by more than a cache line
    for thread in prange(threads):
        part = parts[thread]
        for i in range(rows * thread // threads, rows * (thread + 1) // threads):
            row = x[i]
            for j in range(columns):
                part[j] += row[j]
    return parts[:, :columns].sum(0)


tall_rows, tall_columns = sum_rows, sum_columns


@with_result
def heat(out, u):
    rows, columns = u.shape
    for i in prange(rows):
        above, row, below, new = u[(i + rows - 1) % rows], u[i], u[(i + 1) % rows], out[i]
        for j in range(columns - 2):
            around = above[j + 1] + below[j + 1] + row[j] + row[j + 2]
            new[j + 1] = row[j + 1] + f32(0.1) * (around - f32(4) * row[j + 1])
        for j in (0, columns - 1):
            around = above[j] + below[j] + row[j - 1] + row[(j + 1) % columns]
            new[j] = row[j] + f32(0.1) * (around - f32(4) * row[j])
