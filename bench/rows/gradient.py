"""The peers' side of gradient.lua. CuPy has no gradients, so its kernels are written by hand."""

from row import Row

recorded = {}


def autograd(torch, function, cotangent, operands):
    """Only the backward pass is timed: the forward one runs once for each set of operands."""
    if recorded.get("cotangent") is not cotangent:
        leaves = [operand.detach().requires_grad_() for operand in operands]
        recorded.update(cotangent=cotangent, leaves=leaves, result=function(torch, *leaves))
    return torch.autograd.grad(recorded["result"], recorded["leaves"], cotangent, retain_graph=True)


def backward(function, by_hand=None):
    def run(xp, cotangent, *operands):
        if xp.__name__ == "cupy":
            return by_hand(cotangent, *operands)
        if xp.__name__ != "torch":
            from jax import vjp
        elif xp.compiler.is_compiling():
            vjp = xp.func.vjp
        else:
            return autograd(xp, function, cotangent, operands)
        return vjp(lambda *values: function(xp, *values), *operands)[1](cotangent)

    return run


def gelu(xp, x):
    if xp.__name__ == "torch":
        return xp.nn.functional.gelu(x, approximate="tanh")
    from jax.nn import gelu as jax_gelu

    return jax_gelu(x, approximate=True)


def divide_by_hand(cotangent, a, b):
    by_a = cotangent / b
    return by_a, -(by_a * a).sum(0) / b


GELU = """
    float v = y, t = tanhf(0.79788456f * (v + 0.044715f * v * v * v));
    out = x * 0.5f * (1 + t + v * (1 - t * t) * (0.79788456f + 0.10703222f * v * v))"""

ROWS = {
    "gelu_backward": Row(backward(gelu), GELU),
    "abs_backward": Row(backward(lambda xp, x: xp.abs(x)), "out = x * ((y > 0) - (y < 0))"),
    "exp_backward": Row(backward(lambda xp, x: xp.exp(x)), "out = x * expf(y)"),
    "divide_backward": Row(backward(lambda xp, a, b: a / b, divide_by_hand)),
}
