"""Prints the seconds of each named work of mpi.lua, done with mpi4py.

The first argument is "cpu" for NumPy or "cuda" for CuPy. Each step is one ElementwiseKernel over
slabs of the first axis, whose faces go through pinned memory.
"""

import statistics
import sys
import time

import numpy as np
from mpi4py import MPI

comm = MPI.COMM_WORLD
on_gpu = sys.argv[1] != "cpu"
if on_gpu:
    import cupy
    import cupyx

CX = [0, 1, 0, -1, 0, 1, -1, -1, 1]
CY = [0, 0, 1, 0, -1, 1, 1, -1, -1]
WEIGHT = [4 / 9] + [1 / 9] * 4 + [1 / 36] * 4


def shifted(*offsets):
    return tuple(slice(1 + by, by - 1 or None) for by in offsets)


def stepper(components, shape, update):
    padded = (components, shape[0] // comm.size + 2, *(n + 2 for n in shape[1:]))
    fields = [cupy.full(padded, 0.1, "f") for _ in range(2)]
    faces = [cupy.empty_like(fields[0][:, 0], order="C") for _ in range(2)]
    sent, received = ([cupyx.empty_pinned(faces[0].shape, "f") for _ in range(2)] for _ in range(2))
    peers = [(comm.rank - 1) % comm.size, (comm.rank + 1) % comm.size]

    def step():
        u, v = fields
        for axis in range(2, u.ndim):
            along = u.swapaxes(0, axis)
            along[0], along[-1] = along[-2], along[1]
        faces[0][...], faces[1][...] = u[:, 1], u[:, -2]
        faces[0].get(out=sent[0], blocking=False)
        faces[1].get(out=sent[1])
        MPI.Request.Waitall(
            [comm.Irecv(received[side], peers[side], 1 - side) for side in range(2)]
            + [comm.Isend(sent[side], peers[side], side) for side in range(2)]
        )
        for side in range(2):
            faces[side].set(received[side], cupy.cuda.get_current_stream())
        u[:, 0], u[:, -1] = faces
        update(u, v)
        fields.reverse()

    return step, 20


def heat():
    kernel = cupy.ElementwiseKernel(
        "T c, T a1, T a2, T a3, T a4, T a5, T a6",
        "T v",
        "v = c + 0.1f * (a1 + a2 + a3 + a4 + a5 + a6 - 6 * c)",
    )
    taps = [(0, 0, 0), (-1, 0, 0), (1, 0, 0), (0, -1, 0), (0, 1, 0), (0, 0, -1), (0, 0, 1)]
    taps = [(0, *shifted(*tap)) for tap in taps]
    return stepper(1, (512,) * 3, lambda u, v: kernel(*(u[tap] for tap in taps), v[taps[0]]))


def lbm():
    def moment(weights):
        return " + ".join(f"{w} * f{q}" for q, w in enumerate(weights) if w)

    code = f"T d = {moment([1] * 9)}, x = ({moment(CX)}) / d, y = ({moment(CY)}) / d, a;"
    for q in range(9):
        code += f"a = 3 * ({CX[q]} * x + {CY[q]} * y); g{q} = f{q} + 1.2f * ({WEIGHT[q]}f * d"
        code += f" * (1 + a + 0.5f * a * a - 1.5f * (x * x + y * y)) - f{q});"
    kernel = cupy.ElementwiseKernel(*(", ".join(f"T {c}{q}" for q in range(9)) for c in "fg"), code)
    sources = [(q, *shifted(-CX[q], -CY[q])) for q in range(9)]
    targets = [(q, *shifted(0, 0)) for q in range(9)]
    return stepper(
        9, (4096, 4096), lambda u, v: kernel(*(u[s] for s in sources), *(v[t] for t in targets))
    )


def array():
    if not on_gpu:
        x, total = np.ones(1 << 26, "f"), np.empty(1 << 26, "f")
        return lambda: comm.Allreduce(x, total), 1
    x, total, host = cupy.ones(1 << 26, "f"), cupy.empty(1 << 26, "f"), cupyx.empty_pinned(1 << 26, "f")

    def run():
        x.get(out=host)
        comm.Allreduce(MPI.IN_PLACE, host)
        total.set(host)

    return run, 1


def number():
    x, total = np.array([0.5]), np.empty(1)
    return lambda: comm.Allreduce(x, total), 5000


def barrier():
    if on_gpu:
        cupy.cuda.Device().synchronize()
    comm.Barrier()


def seconds_of(name):
    run, calls = globals()[name]()
    samples = []
    for _ in range(8):
        barrier()
        start = time.perf_counter()
        for _ in range(calls):
            run()
        barrier()
        samples.append((time.perf_counter() - start) / calls)
    return statistics.median(samples[1:])


results = [seconds_of(name) for name in sys.argv[2:]]
if comm.rank == 0:
    print(*results)
