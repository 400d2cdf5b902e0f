"""The peers' side of programs.lua. JAX uses its loop operations under jit. For torch.compile, each
loop's body is compiled, and a program whose trips do not depend on data is one CUDA graph."""

import functools

from row import Row

INNER, BEFORE, AFTER, ALL = slice(1, -1), slice(None, -2), slice(2, None), slice(None)


class Arrays:
    """What the peers spell differently. Other names come from the peer's own module."""

    def __init__(self, xp, compile_body=lambda body: body):
        self.xp, self.compile_body = xp, compile_body
        self.is_jax, self.is_torch = xp.__name__ == "jax.numpy", xp.__name__ == "torch"

    def __getattr__(self, name):
        return getattr(self.xp, name)

    def put(self, array, index, value):
        if self.is_jax:
            return array.at[index].set(value)
        array[index] = value
        return array

    def copy(self, array):
        return array.clone() if self.is_torch else array.copy()

    def indices(self, like):
        return self.xp.arange(len(like), **({"device": like.device} if self.is_torch else {}))

    def cast(self, array, like):
        return array.to(like.dtype) if self.is_torch else array.astype(like.dtype)

    def at_least(self, array, least):
        return array.clamp(min=least) if self.is_torch else self.xp.maximum(array, least)

    def greatest(self, array):
        return self.xp.amax(array, axis=1, keepdims=True)

    def repeat(self, count, body, *state, compiles=True):
        """torch.compile would compile some bodies again for each value of the counter."""
        if self.is_jax:
            import jax

            return jax.lax.fori_loop(0, count, lambda i, state: body(self, i, *state), state)
        body = self.compile_body(body) if compiles else body
        for i in range(count):
            state = body(self, i, *state)
        return state

    def repeat_while(self, holds, body, *state):
        if self.is_jax:
            import jax

            return jax.lax.while_loop(lambda s: holds(*s), lambda s: body(self, *s), state)
        body = self.compile_body(body)
        while holds(*state):
            state = body(self, *state)
        return state


def around(f):
    return f[INNER, AFTER] + f[INNER, BEFORE] + f[AFTER, INNER] + f[BEFORE, INNER]


def sweep_1d(a):
    return 0.33333 * (a[BEFORE] + a[INNER] + a[AFTER])


def sweep_2d(a):
    return 0.2 * (a[INNER, INNER] + around(a))


def sweep_3d(a):
    centre = a[INNER, INNER, INNER]
    return (
        centre
        + 0.125 * (a[AFTER, INNER, INNER] - 2 * centre + a[BEFORE, INNER, INNER])
        + 0.125 * (a[INNER, AFTER, INNER] - 2 * centre + a[INNER, BEFORE, INNER])
        + 0.125 * (a[INNER, INNER, AFTER] - 2 * centre + a[INNER, INNER, BEFORE])
    )


def sweeps(sweep, steps):
    """A trip has two steps, so that no peer pays for swapping the arrays."""

    def two_steps(xp, _, a, b):
        b = xp.put(b, (INNER,) * a.ndim, sweep(a))
        return xp.put(a, (INNER,) * a.ndim, sweep(b)), b

    return lambda xp, start: xp.repeat(steps // 2, two_steps, xp.copy(start), xp.copy(start))[0]


def along_x(f):
    return f[INNER, AFTER] - f[INNER, BEFORE]


def along_y(f):
    return f[AFTER, INNER] - f[BEFORE, INNER]


def relax_pressure(xp, _, p, source):
    p = xp.put(p, (INNER, INNER), (around(p) - source) / 4)
    p = xp.put(p, (ALL, -1), p[:, -2])
    p = xp.put(p, 0, p[1])
    p = xp.put(p, (ALL, 0), p[:, 1])
    return xp.put(p, -1, 0 * p[0]), source


def move_fluid(xp, u, v, p, h, dt):
    def moved(f, push):
        centre = f[INNER, INNER]
        carried = u[INNER, INNER] * (centre - f[INNER, BEFORE])
        carried = carried + v[INNER, INNER] * (centre - f[BEFORE, INNER])
        return centre - dt / h * (carried + push / 2) + 0.1 * dt / h**2 * (around(f) - 4 * centre)

    next_u, next_v = moved(u, along_x(p)), moved(v, along_y(p))
    u, v = xp.put(u, (INNER, INNER), next_u), xp.put(v, (INNER, INNER), next_v)
    return xp.put(u, -1, 0 * u[0] + 1), v


def cavity(xp, model):
    h, dt = 2 / (len(model) - 1), 0.001

    def step(xp, _, u, v, p):
        p, _ = xp.repeat(20, relax_pressure, p, (along_x(u) + along_y(v)) * (h / (2 * dt)))
        return *xp.compile_body(move_fluid)(xp, u, v, p, h, dt), p

    return xp.repeat(50, step, *(xp.zeros_like(model) for _ in range(3)), compiles=False)[0]


def eliminate(xp, i, ratio, x, off, right):
    pivot = 4 - off[i + 1] * ratio[i]
    x = xp.put(x, i + 1, (right[i + 1] - off[i + 1] * x[i]) / pivot)
    return xp.put(ratio, i + 1, off[i + 1] / pivot), x, off, right


def substitute(xp, step, ratio, x):
    i = len(x) - 2 - step
    return ratio, xp.put(x, i, x[i] - ratio[i] * x[i + 1])


def tridiagonal(xp, off, right):
    ratio, x = xp.put(xp.zeros_like(off), 0, off[0] / 4), xp.put(xp.zeros_like(off), 0, right[0] / 4)
    ratio, x, _, _ = xp.repeat(len(off) - 1, eliminate, ratio, x, off, right)
    return xp.repeat(len(off) - 1, substitute, ratio, x)[1]


def descend(xp, x, r, p, size):
    q = xp.put(xp.zeros_like(p), (INNER, INNER), 4 * p[INNER, INNER] - around(p))
    step = size / (p * q).sum()
    x, r = x + step * p, r - step * q
    after = (r * r).sum()
    return x, r, r + after / size * p, after


def conjugate_gradients(xp, source):
    r = xp.put(xp.zeros_like(source), (INNER, INNER), source[INNER, INNER])
    start = xp.zeros_like(source), r, xp.copy(r), (r * r).sum()
    return xp.repeat_while(lambda x, r, p, size: size > 1e-16, descend, *start)[0]


def shorten(xp, d, column, row):
    return xp.minimum(d, column[:, None] + row)


def pass_through(xp, k, d):
    return (xp.compile_body(shorten)(xp, d, d[:, k], d[k]),)


def shortest_paths(xp, lengths):
    return xp.repeat(len(lengths), pass_through, lengths**4, compiles=False)[0]


def pivot_on(xp, k, a):
    if xp.is_jax:  # its slices cannot change their length
        is_rest = xp.indices(a) > k
        column = xp.where(is_rest, a[:, k] / a[k, k], 0)
        a = a - column[:, None] * xp.where(is_rest, a[k], 0)
        return (xp.put(a, (ALL, k), xp.where(is_rest, column, a[:, k])),)
    a[k + 1 :, k] /= a[k, k]
    a[k + 1 :, k + 1 :] -= a[k + 1 :, k][:, None] * a[k, k + 1 :]
    return (a,)


def lu(xp, matrix):
    is_diagonal = xp.indices(matrix)[:, None] == xp.indices(matrix)
    return xp.repeat(len(matrix) - 1, pivot_on, matrix + len(matrix) * is_diagonal, compiles=False)[0]


def recentre(xp, _, centres, points):
    nearest = ((points[:, None] - centres) ** 2).sum(2).argmin(1)
    members = xp.cast(xp.indices(centres)[:, None] == nearest, points)
    return members @ points / xp.at_least(members.sum(1), 1)[:, None], points


def k_means(xp, points):
    return xp.repeat(20, recentre, xp.copy(points[:16]), points)[0]


def square_and_add(xp, _, zx, zy, counts, cx, cy):
    inside = zx * zx + zy * zy < 4
    next_x, next_y = xp.where(inside, zx * zx - zy * zy + cx, zx), xp.where(inside, 2 * zx * zy + cy, zy)
    return next_x, next_y, counts + inside, cx, cy


def mandelbrot(xp, x, y):
    zeros = (xp.zeros_like(x) for _ in range(3))
    return xp.repeat(100, square_and_add, *zeros, 3 * x - 3.5, 3 * y - 3)[2]


def layers(xp, x, w1, b1, w2, b2):
    scores = xp.at_least(x @ w1 / len(w1) - b1, 0) @ w2 + b2
    weights = xp.exp(scores - xp.greatest(scores))
    return weights / weights.sum(1)[:, None]


def plus_sine(xp, trace, x):
    return trace + xp.sin(x)


def add_sine(xp, i, trace, a):
    return xp.compile_body(plus_sine)(xp, trace, a[i, i]), a


def diagonal(xp, a):
    return a + xp.repeat(len(a), add_sine, 0 * a[0, 0], a, compiles=False)[0]


def five_roots(xp, x, y):
    for _ in range(5):
        x = xp.sqrt(x * y + 1) - 0.25
    return x


def without_loops(body):
    return lambda xp, *inputs: xp.compile_body(body)(xp, *inputs)


def row_of(program, is_static=True):
    @functools.cache
    def arrays_of(xp, compile_body):
        return Arrays(xp, *filter(None, [compile_body]))

    def function(xp, *inputs, compile_body=None):
        return program(arrays_of(xp, compile_body), *inputs)

    return Row(function, program="static" if is_static else "dynamic")


ROWS = {
    "program_jacobi_1d": row_of(sweeps(sweep_1d, 1000)),
    "program_jacobi_2d": row_of(sweeps(sweep_2d, 400)),
    "program_heat_3d": row_of(sweeps(sweep_3d, 200)),
    "program_cavity": row_of(cavity),
    "program_tridiagonal": row_of(tridiagonal),
    "program_conjugate_gradients": row_of(conjugate_gradients, is_static=False),
    "program_shortest_paths": row_of(shortest_paths),
    "program_lu": row_of(lu),
    "program_k_means": row_of(k_means),
    "program_mandelbrot": row_of(mandelbrot),
    "program_network": row_of(without_loops(layers)),
    "program_diagonal": row_of(diagonal),
    "program_twenty_operations": row_of(without_loops(five_roots)),
}
