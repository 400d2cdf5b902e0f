"""The peers' side of kernels.lua."""

from row import Row


def heat(xp, u):
    around = xp.roll(u, 1, 0) + xp.roll(u, -1, 0) + xp.roll(u, 1, 1) + xp.roll(u, -1, 1)
    return u + 0.1 * (around - 4 * u)


ROWS = {"heat": Row(heat)}
