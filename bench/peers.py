"""Times the peers on the rows named on the command line, and prints "row peer seconds" lines.

Each peer works in processes of its own. They all start and compile at once; when the last is
ready they are timed, one at a time.
"""

import argparse
import importlib.util
import multiprocessing
import os
import statistics
import subprocess
import sys
import time

from collections import namedtuple
from pathlib import Path

from rows.map import gelu

Job = namedtuple("Job", "function kernel dtype calls shapes")
ROWS = {}
for path in Path(__file__).parent.glob("rows/*.py"):
    ROWS.update(importlib.import_module(f"rows.{path.stem}").ROWS)


def parse_job(word):
    _, row, dtype, calls, shapes = word.split(":")
    shapes = [tuple(map(int, shape.split("x"))) for shape in shapes.split(",")]
    return Job(*ROWS[row], dtype.replace("f", "float"), int(calls), shapes)


SAMPLES = 7
SLOW_SECONDS = 0.1  # a call this slow is sampled only once


class CuPy:
    module, processes = "cupy", 1
    script = "import cupy as c; x = c.arange(1000, dtype='f4'); print(c.tanh(x * 2).sum())"

    def __init__(self):
        import cupy

        self.xp = cupy

    def random(self, shape, dtype):
        return (self.xp.random.random(shape, dtype="float32") + 0.5).astype(dtype)

    def prepare(self, row):
        if not row.kernel:
            return lambda *inputs: row.function(self.xp, *inputs)
        names = ", ".join(f"T {name}" for name in "xyz"[: len(row.shapes)])
        return self.xp.ElementwiseKernel(names, "T out", row.kernel)

    def wait(self, result):
        self.xp.cuda.Device().synchronize()

    def release(self):
        self.xp.get_default_memory_pool().free_all_blocks()


class Torch:
    module, processes = "torch", 1
    script = "import torch; x = torch.arange(1e3, device='cuda'); print((x * 2).tanh().sum())"

    def __init__(self):
        import torch

        self.xp = torch

    def random(self, shape, dtype):
        return (self.xp.rand(shape, device="cuda") + 0.5).to(getattr(self.xp, dtype))

    def prepare(self, row):
        return lambda *inputs: row.function(self.xp, *inputs)

    def wait(self, result):
        self.xp.cuda.synchronize()

    def release(self):
        self.xp.cuda.empty_cache()


class TorchCompile(Torch):
    processes = 6
    script = (
        "import torch; x = torch.arange(1e3, device='cuda');"
        "print(torch.compile(lambda x: (x * 2).tanh().sum())(x))"
    )

    def prepare(self, row):
        compiled = self.xp.compile(row.function, dynamic=False)
        return lambda *inputs: compiled(self.xp, *inputs)


class Jax:
    module, processes = "jax", 1
    script = "import jax.numpy as j; x = j.arange(1e3); print(j.tanh(x * 2).sum())"

    def __init__(self):
        import jax

        self.jax, self.key = jax, jax.random.key(0)
        jax.devices("gpu")

    def random(self, shape, dtype):
        self.key, key = self.jax.random.split(self.key)
        return (self.jax.random.uniform(key, shape) + 0.5).astype(dtype)

    def prepare(self, row):
        return self.jax.jit(lambda *inputs: row.function(self.jax.numpy, *inputs))

    def wait(self, result):
        self.jax.block_until_ready(result)

    def release(self):
        pass


PEERS = {"cupy": CuPy, "torch": Torch, "compile": TorchCompile, "jax": Jax}


def time_calls(peer, function, inputs, calls):
    start = time.perf_counter()
    for _ in range(calls):
        result = function(*inputs)
    peer.wait(result)
    return (time.perf_counter() - start) / calls


def time_row(peer, row, function, samples):
    inputs = [peer.random(shape, row.dtype) for shape in row.shapes]
    warming = time_calls(peer, function, inputs, row.calls if samples else 1)
    if warming > SLOW_SECONDS:
        samples = min(samples, 1)
    times = [time_calls(peer, function, inputs, row.calls) for _ in range(samples)]
    return statistics.median(times) if times else None


def time_first_call(peer):
    """Each sample is a GELU that no cache has seen. Eager PyTorch compiles nothing."""
    if type(peer) is Torch:
        return None
    inputs, times = [peer.random((1024,), "float32")], []
    for _ in range(3):
        salt = 1 + int.from_bytes(os.urandom(3), "little") / 2**24
        row = parse_job("gelu:gelu:f32:1:1024")._replace(
            function=eval(f"lambda xp, x: gelu(xp, x) * {salt}", {"gelu": gelu}),
            kernel=f"{ROWS['gelu'].kernel} * {salt}f",
        )
        times.append(time_calls(peer, peer.prepare(row), inputs, 1))
    return statistics.median(times)


def run_script(peer):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", peer.script], check=True, capture_output=True)
    return time.perf_counter() - start


def prepare(peer, name):
    """Compiles and warms a row, and returns the function that times it."""
    if name.startswith("script:"):
        run_script(peer)
        return lambda: run_script(peer)
    if name.startswith("first_call:"):
        time_first_call(peer)
        return lambda: time_first_call(peer)
    function = peer.prepare(parse_job(name))
    time_row(peer, parse_job(name), function, 0)
    return lambda: time_row(peer, parse_job(name), function, SAMPLES)


def serve(peer_name, names, connection):
    def attempt(name, action, *arguments):
        try:
            return action(*arguments)
        except Exception as error:
            print(f"{peer_name} failed on {name}: {error!r:.300}", file=sys.stderr)

    peer, timers = attempt("starting", PEERS[peer_name]), {}
    for name in names if peer else []:
        timers[name] = attempt(name, prepare, peer, name)
        peer.release()
    connection.send("ready")
    connection.recv()
    for name, timer in timers.items():
        if seconds := timer and attempt(name, timer):
            print(name.split(":")[0], peer_name, seconds, flush=True)
        peer.release()
    connection.send("done")
    connection.recv()


def start_workers(peer_names, names):
    for peer_name in peer_names:
        peer = PEERS[peer_name]
        if not importlib.util.find_spec(peer.module):
            print(f"{peer_name} is not installed", file=sys.stderr)
            continue
        count = min(peer.processes, len(names), max(1, os.cpu_count() // 2))
        for index in range(count):
            ours, theirs = multiprocessing.Pipe()
            multiprocessing.Process(
                target=serve, args=(peer_name, names[index::count], theirs), daemon=True
            ).start()
            theirs.close()
            yield ours


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", default=",".join(PEERS))
    parser.add_argument("rows", nargs="+")
    options = parser.parse_args()
    names = [name for name in options.rows if name.split(":")[1] in (*ROWS, "script", "first_call")]
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    multiprocessing.set_start_method("spawn")
    workers = list(start_workers(options.peers.split(","), names)) if names else []
    for worker in workers:
        worker.recv()
    for worker in workers:
        worker.send("time")
        worker.recv()
    for worker in workers:
        worker.send("end")


if __name__ == "__main__":
    main()
