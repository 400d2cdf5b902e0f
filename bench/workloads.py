"""The peers' side of workloads.lua. `xp` is cupy, torch or jax.numpy."""

from collections import namedtuple

# `kernel` is the body of CuPy's ElementwiseKernel, where that is how CuPy would be used.
Row = namedtuple("Row", "shapes function kernel dtype calls", defaults=(None, "float32", 10))

N, S, TALL = (2**28,), (16384, 16384), (2**26, 4)


def gelu(xp, x):
    return 0.5 * x * (1 + xp.tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))


def erf(xp, x):
    if xp.__name__ == "torch":
        return xp.erf(x)
    from jax.scipy.special import erf as jax_erf

    return jax_erf(x)


def black_scholes(xp, spot, strike, years):
    spread = 0.3 * xp.sqrt(years)
    d1 = (xp.log(spot / strike) + 0.065 * years) / spread
    n1 = 0.5 * (1 + erf(xp, d1 * 0.7071067811865476))
    n2 = 0.5 * (1 + erf(xp, (d1 - spread) * 0.7071067811865476))
    return spot * n1 - strike * xp.exp(-0.02 * years) * n2


def softmax(xp, x):
    if xp.__name__ == "torch":
        return xp.softmax(x, 1)
    e = xp.exp(x - x.max(1, keepdims=True))
    return e / e.sum(1, keepdims=True)


def heat(xp, u):
    around = xp.roll(u, 1, 0) + xp.roll(u, -1, 0) + xp.roll(u, 1, 1) + xp.roll(u, -1, 1)
    return u + 0.1 * (around - 4 * u)


SAXPY = "out = 2.5f * x + y"
GELU = "float v = x; out = 0.5f * v * (1 + tanhf(0.79788456f * (v + 0.044715f * v * v * v)))"
BLACK_SCHOLES = """
    float spread = 0.3f * sqrtf(z), d1 = (logf(x / y) + 0.065f * z) / spread;
    float n1 = 0.5f * (1 + erff(d1 * 0.70710678f));
    float n2 = 0.5f * (1 + erff((d1 - spread) * 0.70710678f));
    out = x * n1 - y * expf(-0.02f * z) * n2"""

ROWS = {
    "add_one": Row([N], lambda xp, x: x + 1),
    "saxpy": Row([N, N], lambda xp, x, y: 2.5 * x + y, SAXPY),
    "gelu": Row([N], gelu, GELU),
    "gelu_f16": Row([N], lambda xp, x: gelu(xp, x), GELU, "float16"),
    "black_scholes": Row([(2**26,)] * 3, black_scholes, BLACK_SCHOLES),
    "row_column": Row([S, S[:1], (S[0], 1)], lambda xp, x, y, z: x * y + z, "out = x * y + z"),
    "transposed": Row([S, S], lambda xp, x, y: x + y.T),
    "weights": Row([(2**26, 3), (3,)], lambda xp, x, w: x * w),
    "sum": Row([N], lambda xp, x: x.sum()),
    "sum_rows": Row([S], lambda xp, x: x.sum(1)),
    "sum_columns": Row([S], lambda xp, x: x.sum(0)),
    "tall_columns": Row([TALL], lambda xp, x: x.sum(0)),
    "tall_rows": Row([TALL], lambda xp, x: x.sum(1)),
    "distance": Row([N, N], lambda xp, x, y: ((x - y) ** 2).sum()),
    "softmax": Row([(2**18, 1024)], softmax),
    "cumsum": Row([N], lambda xp, x: x.cumsum(0)),
    "heat": Row([S], heat),
    "small_saxpy": Row([(1024,)] * 2, lambda xp, x, y: 2.5 * x + y, SAXPY, calls=1000),
}
