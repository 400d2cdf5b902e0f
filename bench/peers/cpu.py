"""The peers on the CPU."""

import importlib
import math
import shutil
import subprocess
from pathlib import Path

from peers.peer import ROWS, Peer

# The rows that numba_rows.py and luajit_rows.lua have.
LOOPS = (
    "saxpy gelu black_scholes mandelbrot sum sum_rows sum_columns tall_columns tall_rows distance"
    " heat"
).split()
LINES = ("affine", "sum", "max", "cumsum")  # those of numba_lines.py


def mandelbrot(xp, x, y):
    c = ((3 * x - 3.5) + 1j * (3 * y - 3)).astype("complex64")
    counts, places = xp.full(c.size, 256, "float32"), xp.arange(c.size)
    z = xp.zeros(c.size, "complex64")
    c = c.ravel()
    for count in range(256):
        inside = z.real**2 + z.imag**2 <= 4
        counts[places[~inside]] = count
        places, z, c = places[inside], z[inside], c[inside]
        z = z * z + c
    return counts


class NumPy(Peer):
    name = module = "numpy"
    is_steady = True

    def __init__(self):
        import numpy

        self.xp, self.version = numpy, numpy.__version__

    @classmethod
    def can_do(cls, job):
        return job.is_in_rows()

    def random(self, size, dtype):
        return (self.xp.random.default_rng().random(size, "float32") + 0.5).astype(dtype, copy=False)

    def even(self, size, dtype):
        return self.xp.linspace(0.5, 1.5, size, dtype=dtype)

    def function(self, job):
        function = mandelbrot if job.row == "mandelbrot" else ROWS[job.row].function
        return lambda *inputs: function(self.xp, *inputs)


class Numba(NumPy):
    name = module = "numba"
    is_steady = False

    def __init__(self):
        super().__init__()
        self.version = importlib.import_module("numba").__version__

    @classmethod
    def can_do(cls, job):
        is_line = job.row.partition("_along_")[0] in LINES and job.dtype != "float16"
        return job.row in LOOPS or "_along_" in job.row and is_line

    def function(self, job):
        name, _, axis = job.row.partition("_along_")
        if axis:
            return importlib.import_module("peers.numba_lines").function(name, int(axis) - 1)
        return getattr(importlib.import_module("peers.numba_rows"), job.row)


class LuaJit(Peer):
    name = "luajit"

    def __init__(self):
        self.version = self.run("-e", "print(jit.version:match(' (.*)'))")

    @classmethod
    def is_installed(cls):
        return shutil.which("luajit")

    @classmethod
    def can_do(cls, job):
        return job.row in LOOPS

    def run(self, *words):
        return subprocess.check_output(["luajit", *map(str, words)], text=True).strip()

    def timer(self, job):
        script, shape = Path(__file__).parent / "luajit_rows.lua", job.shapes[0]
        return lambda: float(self.run(script, job.row, math.prod(shape[:-1]), shape[-1]))
