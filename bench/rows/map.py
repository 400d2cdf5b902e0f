"""The peers' side of map.lua."""

from row import Row


def gelu(xp, x):
    return 0.5 * x * (1 + xp.tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))


def erf(xp, x):
    if xp.__name__ == "torch":
        return xp.erf(x)
    if xp.__name__ == "numpy":
        from scipy.special import erf as own_erf
    else:
        from jax.scipy.special import erf as own_erf
    return own_erf(x)


def black_scholes(xp, spot, strike, years):
    spread = 0.3 * xp.sqrt(years)
    d1 = (xp.log(spot / strike) + 0.065 * years) / spread
    n1 = 0.5 * (1 + erf(xp, d1 * 0.7071067811865476))
    n2 = 0.5 * (1 + erf(xp, (d1 - spread) * 0.7071067811865476))
    return spot * n1 - strike * xp.exp(-0.02 * years) * n2


SAXPY = "out = 2.5f * x + y"
GELU = "float v = x; out = 0.5f * v * (1 + tanhf(0.79788456f * (v + 0.044715f * v * v * v)))"
BLACK_SCHOLES = """
    float spread = 0.3f * sqrtf(z), d1 = (logf(x / y) + 0.065f * z) / spread;
    float n1 = 0.5f * (1 + erff(d1 * 0.70710678f));
    float n2 = 0.5f * (1 + erff((d1 - spread) * 0.70710678f));
    out = x * n1 - y * expf(-0.02f * z) * n2"""

ROWS = {
    "add_one": Row(lambda xp, x: x + 1),
    "saxpy": Row(lambda xp, x, y: 2.5 * x + y, SAXPY),
    "gelu": Row(gelu, GELU),
    "gelu_f16": Row(gelu, GELU),
    "black_scholes": Row(black_scholes, BLACK_SCHOLES),
    "row_column": Row(lambda xp, x, y, z: x * y + z, "out = x * y + z"),
    "transposed": Row(lambda xp, x, y: x + y.T),
    "complex_abs": Row(lambda xp, z: xp.abs(z)),
    "weights": Row(lambda xp, x, w: x * w),
}
