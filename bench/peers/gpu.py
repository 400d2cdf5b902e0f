"""The peers on the GPU. Their side of each row is in rows/."""

import functools
import os
import random
import statistics
import subprocess
import sys
import time

from peers.peer import ROWS, Peer
from row import Row

OWN_ROWS = ("script", "first_call", "formulas")


def draw_formula(operations):
    """By the rules of formulas.lua."""
    if operations == 0:
        return random.choice(["x", "y", f"{0.5 + random.random():.3f}"])
    if random.randrange(5) == 0:
        return f"xp.{random.choice(['sin', 'cos', 'abs'])}({draw_formula(operations - 1)})"
    left = random.randrange(operations)
    return f"({draw_formula(left)} {random.choice('+-**+/')} {draw_formula(operations - 1 - left)})"


def own_copy(function, factor=None):
    """A function with code of its own, since torch.compile keeps its variants by the code."""
    body = "function(xp, *inputs)" + (f" * {factor}" if factor else "")
    return eval(f"lambda xp, *inputs: {body}", {"function": function})


class GpuPeer(Peer):
    """A subclass has `prepare`, which makes a function of a row, and a short `script`."""

    @classmethod
    def can_do(cls, job):
        return job.row in OWN_ROWS or job.is_in_rows() and ROWS[job.row].function

    def function(self, job):
        return self.prepare(ROWS[job.row], len(job.shapes))

    def time_first_call(self):
        """Each sample is a GELU that no cache has seen."""
        gelu, inputs, times = ROWS["gelu"], [self.random(1024, "float32")], []
        for _ in range(3):
            salt = 1 + int.from_bytes(os.urandom(3), "little") / 2**24
            row = Row(own_copy(gelu.function, salt), f"{gelu.kernel} * {salt}f")
            times.append(self.time_calls(self.prepare(row, 1), inputs, 1))
        return statistics.median(times)

    def time_formulas(self):
        """CuPy and PyTorch run a formula's operations one by one, and the others compile it."""
        inputs, times = [self.random(10**6, "float32") for _ in range(3)], []
        while len(times) < 1000 and sum(times) < 2:
            text, start = draw_formula(20), time.perf_counter()
            function = eval(f"lambda xp, x, y, z: (({text} - z) ** 2).mean()")
            try:
                float(self.prepare(Row(function), 3)(*inputs))
                times.append(time.perf_counter() - start)
            except TypeError:  # PyTorch has no sine of a Python number
                pass
        return statistics.median(times)

    def time_script(self):
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", self.script], check=True, capture_output=True)
        return time.perf_counter() - start

    def timer(self, job):
        timer = getattr(self, f"time_{job.row}") if job.row in OWN_ROWS else None
        if not timer:
            return super().timer(job)
        timer()
        return timer


class CuPy(GpuPeer):
    name = module = "cupy"
    script = "import cupy as c; x = c.arange(1000, dtype='f4'); print(c.tanh(x * 2).sum())"

    def __init__(self):
        import cupy

        self.xp, self.version = cupy, cupy.__version__

    @classmethod
    def can_do(cls, job):
        return job.is_in_rows() or super().can_do(job)

    def random(self, size, dtype):
        return (self.xp.random.random(size, dtype="float32") + 0.5).astype(dtype, copy=False)

    def even(self, size, dtype):
        return self.xp.linspace(0.5, 1.5, size, dtype=dtype)

    def prepare(self, row, count):
        if not row.kernel:
            return lambda *inputs: row.function(self.xp, *inputs)
        names = ", ".join(f"T {name}" for name in "xyz"[:count])
        return self.xp.ElementwiseKernel(names, "T out", row.kernel)

    def wait(self, result):
        self.xp.cuda.Device().synchronize()

    def release(self):
        self.xp.get_default_memory_pool().free_all_blocks()


class TorchArrays(GpuPeer):
    module = "torch"

    def __init__(self):
        import torch

        self.xp, self.version = torch, torch.__version__

    def random(self, size, dtype):
        return self.xp.rand(size, device="cuda").add_(0.5).to(getattr(self.xp, dtype))

    def even(self, size, dtype):
        return self.xp.linspace(0.5, 1.5, size, device="cuda", dtype=getattr(self.xp, dtype))

    def transpose(self, x, order):
        return x.permute(order)

    def wait(self, result):
        self.xp.cuda.synchronize()

    def release(self):
        self.xp.cuda.empty_cache()


class Torch(TorchArrays):
    name = "torch"
    is_steady = True
    script = "import torch; x = torch.arange(1e3, device='cuda'); print((x * 2).tanh().sum())"

    @classmethod
    def can_do(cls, job):
        return job.row != "first_call" and super().can_do(job)  # it compiles nothing

    def prepare(self, row, count):
        return lambda *inputs: row.function(self.xp, *inputs)


class TorchCompile(TorchArrays):
    name, processes = "compile", 14
    script = (
        "import torch; x = torch.arange(1e3, device='cuda');"
        "print(torch.compile(lambda x: (x * 2).tanh().sum())(x))"
    )

    def __init__(self):
        super().__init__()
        import torch._dynamo

        # Past the default of 8 variants of one function, it would time eager PyTorch instead.
        torch._dynamo.config.recompile_limit = 1000
        torch._dynamo.config.accumulated_recompile_limit = 1000

    def as_graph(self, function):
        """The graph is captured again for other arrays, so that a call copies nothing."""
        kept = {"first": None}

        def replay(*inputs):
            if kept["first"] is not inputs[0]:
                function(*inputs)
                kept.update(first=inputs[0], graph=self.xp.cuda.CUDAGraph())
                with self.xp.cuda.graph(kept["graph"]):
                    kept["result"] = function(*inputs)
            kept["graph"].replay()
            return kept["result"]

        return replay

    def prepare(self, row, count):
        if row.program:
            compile_body = functools.cache(self.xp.compile)
            function = functools.partial(row.function, self.xp, compile_body=compile_body)
            return self.as_graph(function) if row.program == "static" else function
        compiled = self.xp.compile(own_copy(row.function), dynamic=False)
        return lambda *inputs: compiled(self.xp, *inputs)


class Jax(GpuPeer):
    name = module = "jax"
    processes = 3
    compile_patience = 60  # XLA takes a few seconds, or else many minutes
    platform = "gpu"
    script = "import jax.numpy as j; x = j.arange(1e3); print(j.tanh(x * 2).sum())"

    def __init__(self):
        import jax

        self.jax, self.xp, self.version = jax, jax.numpy, jax.__version__
        self.key = jax.random.key(0)
        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_default_matmul_precision", "highest")  # no TF32
        jax.config.update("jax_platforms", "cpu" if self.platform == "cpu" else None)
        jax.devices(self.platform)

    @classmethod
    def can_do(cls, job):
        return job.row == "program_first_call" or super().can_do(job)

    def time_first_calls(self, job):
        """The geometric mean over the programs. The job has the shapes of each, and then (0,)."""
        shapes, times = iter(job.shapes), []
        self.jax.clear_caches()
        for name, row in ROWS.items():
            if name.startswith("program_"):
                own = job._replace(row=name, shapes=list(iter(lambda: next(shapes), (0,))))
                own = own._replace(dtype="float32" if name == "program_network" else "float64")
                inputs = self.inputs(own)
                self.wait(inputs)
                times.append(self.time_calls(self.function(own), inputs, 1))
        return statistics.geometric_mean(times)

    def timer(self, job):
        if job.row == "program_first_call":
            return lambda: self.time_first_calls(job)
        return super().timer(job)

    def random(self, size, dtype):
        self.key, key = self.jax.random.split(self.key)
        return self.jax.random.uniform(key, (size,), "float32", 0.5, 1.5).astype(dtype)

    def even(self, size, dtype):
        return self.xp.linspace(0.5, 1.5, size, dtype=dtype)

    def function(self, job):
        """JAX has no views, so a transpose is part of what it compiles."""
        kind, *order = job.layout.split(".")
        if kind != "transpose":
            return super().function(job)
        order, function = [int(axis) - 1 for axis in order], ROWS[job.row].function
        return self.jax.jit(lambda x: function(self.xp, x.transpose(order)))

    def transpose(self, x, order):
        return x

    def prepare(self, row, count):
        return self.jax.jit(lambda *inputs: row.function(self.xp, *inputs))

    def wait(self, result):
        self.jax.block_until_ready(result)


class JaxOnCpu(Jax):
    name, processes, platform = "jaxcpu", 1, "cpu"

    @classmethod
    def can_do(cls, job):
        return job.row.startswith("program_")
