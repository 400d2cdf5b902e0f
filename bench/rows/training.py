"""The peers' side of training.lua. JAX runs under jit, and PyTorch as one CUDA graph of compiled parts."""

import functools

from row import Row

RATE, BETA1, BETA2, EPSILON = 0.001, 0.9, 0.999, 1e-8


def is_torch(xp):
    return xp.__name__ == "torch"


def cast(xp, array, dtype):
    return array.to(dtype) if is_torch(xp) else array.astype(dtype)


def outputs_of(xp, parameters, x):
    *hidden, (weights, bias) = zip(parameters[::2], parameters[1::2])
    for inner, inner_bias in hidden:
        x = x @ inner + inner_bias
        x = xp.relu(x) if is_torch(xp) else xp.maximum(x, 0)
    return x @ weights + bias


def cross_entropy(xp, parameters, x, shares):
    if is_torch(xp):
        log_softmax = xp.log_softmax
    else:
        from jax.nn import log_softmax
    return -(shares * log_softmax(outputs_of(xp, parameters, x), -1)).sum() / len(x)


def squared_error(xp, parameters, x, y):
    return ((outputs_of(xp, parameters, x) - y) ** 2).mean()


def adam_state(xp, x, y, *matrices):
    parameters = []
    for matrix in matrices:
        parameters += [(matrix - 1) * (4 / len(matrix) ** 0.5), xp.zeros_like(matrix[0])]
    means, squares = ([xp.zeros_like(each, dtype=xp.float32) for each in parameters] for _ in range(2))
    return x, y, parameters, means, squares, xp.ones_like(x[0, 0], dtype=xp.float32)


def adam_step(loss, xp, x, y, parameters, means, squares, steps):
    if is_torch(xp):
        grad = xp.func.grad
    else:
        from jax import grad
    slopes, state = grad(lambda at: loss(xp, at, x, y))(parameters), []
    for value, slope, mean, square in zip(parameters, slopes, means, squares):
        slope = cast(xp, slope, xp.float32)
        mean, square = BETA1 * mean + (1 - BETA1) * slope, BETA2 * square + (1 - BETA2) * slope * slope
        move = RATE / (1 - BETA1**steps) * mean / (xp.sqrt(square / (1 - BETA2**steps)) + EPSILON)
        state.append((cast(xp, value - move, value.dtype), mean, square))
    return state, steps + 1


def adam_row(loss):
    def run(xp, *inputs, compile_body=lambda body: body):
        return compile_body(adam_step)(loss, xp, *inputs)

    return Row(run, prepare=adam_state, peers=("compile", "jax"), program="static")


def wave_step(xp, speed, u, before):
    around = xp.roll(u, 1, 0) + xp.roll(u, -1, 0) + xp.roll(u, 1, 1) + xp.roll(u, -1, 1)
    return 2 * u - before + 0.1 * speed * speed * (around - 4 * u), u


def wave(xp, repeat, speed, start):
    return (repeat(1000, wave_step, speed, start, start)[0] ** 2).mean()


def runge_kutta_step(xp, weights, y):
    def slope(y):
        return (weights[:, 2] * xp.tanh(weights[:, 0] * y[:, None] - weights[:, 1])).mean(1)

    h = 1 / 100
    k1 = slope(y)
    k2 = slope(y + h / 2 * k1)
    k3 = slope(y + h / 2 * k2)
    return (y + h / 6 * (k1 + 2 * k2 + 2 * k3 + slope(y + h * k3)),)


def neural_odes(xp, repeat, weights, starts):
    return (repeat(100, runge_kutta_step, weights, starts)[0] ** 2).mean()


def repeat_in_jax(xp, count, step, parameters, *state):
    import jax

    return jax.lax.fori_loop(0, count, lambda _, state: step(xp, parameters, *state), state)


def repeat_in_torch(xp, compile_body, count, step, parameters, *state):
    for _ in range(count):
        state = compile_body(step)(xp, parameters, *state)
    return state


def gradient_row(loss):
    def run(xp, parameters, start, compile_body=None):
        if not is_torch(xp):
            import jax

            return jax.grad(loss, 2)(xp, functools.partial(repeat_in_jax, xp), parameters, start)
        leaf = parameters.detach().requires_grad_()
        return xp.autograd.grad(loss(xp, functools.partial(repeat_in_torch, xp, compile_body), leaf, start), leaf)[0]

    return Row(run, peers=("compile", "jax"), program="static")


ROWS = {
    "adam_small": adam_row(cross_entropy),
    "adam_large": adam_row(squared_error),
    "wave_gradient": gradient_row(wave),
    "ode_gradient": gradient_row(neural_odes),
}
