"""The peers' side of algebra.lua. On the CPU, SciPy is used where it is the faster."""

from row import Row


def pairwise(xp, a, b):
    if xp.__name__ == "numpy":
        from scipy.spatial.distance import cdist

        return cdist(a, b, "sqeuclidean")
    return ((a[:, None] - b) ** 2).sum(2)


def pairwise_expanded(xp, a, b):
    """This is quicker, but it cancels for points that are close together."""
    return (a * a).sum(1)[:, None] + (b * b).sum(1) - 2 * (a @ b.T)


def transform(xp, x):
    if xp.__name__ == "numpy":
        import scipy.fft

        return scipy.fft.fftn(x, workers=-1)
    return xp.fft.fftn(x)


def positive_definite(xp, a, b):
    return a + a.T - 2 + xp.diag(xp.ones_like(b)) * (2 * len(b) ** 0.5), b


def factoring(name, operands, **scipy_options):
    def function(xp, *inputs):
        if xp.__name__ == "numpy":  # NumPy would compute in f64
            import scipy.linalg

            return getattr(scipy.linalg, name)(*inputs[:operands], check_finite=False, **scipy_options)
        return getattr(xp.linalg, name)(*inputs[:operands])

    return Row(function, prepare=positive_definite)


ROWS = {
    "matmul": Row(lambda xp, a, b: a @ b),
    "pairwise": Row(pairwise, peers=("compile", "jax", "numpy")),  # the others would need 32 GiB
    "pairwise_expanded": Row(pairwise_expanded),
    "fft": Row(transform),
    "fft2": Row(transform),
    "solve": factoring("solve", 2, assume_a="gen"),
    "cholesky": factoring("cholesky", 1, lower=True),
    "eigh": factoring("eigh", 1, driver="evd"),
}
