"""The peers' side of order.lua."""

from row import Row


def to_integers(xp, x):
    return x.long() if xp.__name__ == "torch" else x.astype("int64")


def spread_bits(xp, x):
    """Hashes the running sum, so that all 64 bits vary."""
    bits = to_integers(xp, x * 2.0**23).cumsum(0) * 6364136223846793005
    return ((bits ^ bits >> 29) * 1442695040888963407,)


def sort(xp, x):
    return xp.sort(x)


def argsort(xp, x):
    """NumPy's default is not stable, and is the faster."""
    return xp.argsort(x, stable=True) if xp.__name__ == "torch" else xp.argsort(x)


def topk(xp, x):
    if xp.__name__ == "torch":
        return xp.topk(x, 10)
    if xp.__name__ == "jax.numpy":
        import jax

        return jax.lax.top_k(x, 10)
    return xp.argpartition(x, -10)[..., -10:]


def scattered(xp, x, indices, values):
    return x, to_integers(xp, (indices - 0.5) * len(x)) % len(x), values


def add_at(xp, x, indices, values):
    if xp.__name__ == "numpy":
        return xp.add.at(x, indices, values)
    xp.use_deterministic_algorithms(True)
    x.index_add_(0, indices, values)
    xp.use_deterministic_algorithms(False)
    return x


def masked(xp, x, mask):
    if xp.__name__ == "jax.numpy":
        return xp.where(mask, 0, x)
    if xp.__name__ == "torch":
        return x.masked_fill_(mask, 0)
    xp.copyto(x, 0, where=mask)
    return x


def histogram(xp, x):
    if xp.__name__ == "torch":
        return xp.histc(x, 100, 0.5, 1.5)
    return xp.histogram(x, 100, (0.5, 1.5))


ROWS = {
    "sort": Row(sort),
    "argsort": Row(argsort),
    "sort_i64": Row(sort, prepare=spread_bits),
    "argsort_i64": Row(argsort, prepare=spread_bits),
    "topk": Row(topk),
    "median": Row(lambda xp, x: xp.median(x)),
    "add_at": Row(add_at, prepare=scattered, peers=("torch", "numpy")),
    "masked": Row(masked, prepare=lambda xp, x, y: (x, y < 1)),
    "histogram": Row(histogram),
}
