"""NumPy's side of spec/npy_spec.lua: `write` makes files in a folder, `check` reads what came back."""
import itertools
import os
import sys

import numpy as np

DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128"
SHAPES = [(), (0,), (5,), (2, 0, 3), (2, 3, 4), (1, 2, 1, 2, 1, 2, 1, 2)]


def cases():
    random = np.random.default_rng(1)
    versions = itertools.cycle([(1, 0), (2, 0), (3, 0), (1, 0), (2, 0)])
    for dtype, shape, byte_order, order in itertools.product(DTYPES.split(), SHAPES, "<>", "CF"):
        count = int(np.prod(shape))
        if dtype == "bool":
            values = random.integers(0, 2, count).astype(bool)
        else:
            values = np.frombuffer(random.bytes(count * np.dtype(dtype).itemsize), dtype)
        values = values.reshape(shape)
        stored = values if byte_order == "<" else values.byteswap().view(values.dtype.newbyteorder())
        yield values, stored.copy(order), next(versions)


def write():
    for number, (values, stored, version) in enumerate(cases()):
        with open(f"{number}.npy", "wb") as file:
            np.lib.format.write_array(file, stored, version)
        print(number, values.dtype.name, ",".join(map(str, values.shape)), values.tobytes().hex(), sep=":")
    np.save("objects.npy", np.array([{}, None]))
    np.save("records.npy", np.zeros(2, [("a", "f4"), ("b", "i2")]))
    np.save("strings.npy", np.array(["ab"]))
    np.save("dates.npy", np.array(["2024-01-05"], "datetime64[D]"))
    np.save("deep.npy", np.zeros((1,) * 9))
    np.save("table.npy", table())
    np.savetxt("table.txt", table(), header="x y z")


def table():
    random = np.random.default_rng(2)
    values = random.standard_normal((500, 3)) * 10.0 ** random.integers(-40, 40, (500, 3))
    values[1] = [np.inf, -np.inf, -0.0]
    return values


def check():
    for number, (values, _, _) in enumerate(cases()):
        back = np.load(f"{number}.back.npy")
        assert (back.dtype, back.shape, back.tobytes()) == (values.dtype, values.shape, values.tobytes()), number
    assert np.loadtxt("table.back.csv", delimiter=",").tobytes() == table().tobytes()


os.chdir(sys.argv[2])
{"write": write, "check": check}[sys.argv[1]]()
