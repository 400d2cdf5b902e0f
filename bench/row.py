"""The peers' side of a row. Shapes and dtypes come from the Lua row of the same name."""

from collections import namedtuple

# `function(xp, *inputs)` is written for all peers: `xp` is cupy, torch, jax.numpy or numpy.
# `kernel` is the body of CuPy's ElementwiseKernel over x, y and z, where CuPy would be used so.
# A row that only such a kernel can do has None for its function.
# `prepare(xp, *inputs)` turns the random inputs into the function's, before the timing.
# `peers` names the only peers that do the row.
# `program` marks a whole program, and is "static" if data does not decide its control flow.
Row = namedtuple("Row", "function kernel prepare peers program", defaults=(None,) * 4)
