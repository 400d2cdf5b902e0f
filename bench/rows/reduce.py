"""The peers' side of reduce.lua."""

from row import Row


def softmax(xp, x):
    if xp.__name__ == "torch":
        return xp.softmax(x, 1)
    e = xp.exp(x - x.max(1, keepdims=True))
    return e / e.sum(1, keepdims=True)


def layer_norm(xp, x, gain, bias):
    if xp.__name__ == "torch":
        return xp.nn.functional.layer_norm(x, gain.shape, gain, bias)
    return (x - x.mean(1, keepdims=True)) / xp.sqrt(x.var(1, keepdims=True) + 1e-5) * gain + bias


ROWS = {
    "sum": Row(lambda xp, x: x.sum()),
    "sum_rows": Row(lambda xp, x: x.sum(1)),
    "sum_columns": Row(lambda xp, x: x.sum(0)),
    "tall_columns": Row(lambda xp, x: x.sum(0)),
    "tall_rows": Row(lambda xp, x: x.sum(1)),
    "distance": Row(lambda xp, x, y: ((x - y) ** 2).sum()),
    "softmax": Row(softmax),
    "layer_norm": Row(layer_norm),
    "cumsum": Row(lambda xp, x: x.cumsum(0)),
}
