"""What all peers share: a job, and how it is timed."""

import importlib.util
import math
import statistics
import time
from pathlib import Path
from typing import NamedTuple

SAMPLES = 7
PATIENCE_SECONDS = 900
LARGE_ROW_CALLS, LEAST_WARMING_SECONDS = 10, 0.05  # as in measure.lua
SLOW_SECONDS, SLOW_SAMPLES = 0.02, 3  # a call this slow is a sample by itself
VERY_SLOW_SECONDS = 0.25  # and this slow, the only one

DTYPES = {"f": "float", "bf": "bfloat", "c": "complex", "i": "int", "u": "uint"}

ROWS = {}
for path in Path(__file__).parent.parent.glob("rows/*.py"):
    ROWS.update(importlib.import_module(f"rows.{path.stem}").ROWS)


class Job(NamedTuple):
    peer: str
    name: str
    row: str
    dtype: str
    layout: str
    calls: int
    shapes: list

    @classmethod
    def parse(cls, word):
        peer, name, row, dtype, layout, calls, shapes = word.split(":")
        shapes = [tuple(map(int, shape.split("x"))) for shape in shapes.split(",") if shape]
        kind = dtype.rstrip("0123456789")
        return cls(peer, name, row, dtype.replace(kind, DTYPES[kind]), layout, int(calls), shapes)

    def is_in_rows(self):
        return self.row in ROWS and self.peer in (ROWS[self.row].peers or [self.peer])


class Peer:
    """A subclass has a name, a module, a version, can_do, function, random and even."""

    processes = 1
    compile_patience = PATIENCE_SECONDS  # for one job
    is_steady = False  # whether a first call on new inputs is like any other

    @classmethod
    def is_installed(cls):
        return importlib.util.find_spec(cls.module)

    def wait(self, result):
        pass

    def release(self):
        pass

    def input(self, job, shape):
        size = math.prod(shape)
        if job.layout == "even":
            return self.even(size, job.dtype).reshape(shape)
        if job.layout == "offset":
            return self.random(size + 1, job.dtype)[1:].reshape(shape)
        x = self.random(size, job.dtype).reshape(shape)
        kind, *numbers = job.layout.split(".")
        numbers = [int(number) - 1 for number in numbers]
        if kind == "slice":
            return x[(slice(None),) * numbers[0] + (slice(numbers[1], None, numbers[2] + 1),)]
        return self.transpose(x, numbers) if kind == "transpose" else x

    def transpose(self, x, order):
        return x.transpose(order)

    def inputs(self, job):
        inputs = [self.input(job, shape) for shape in job.shapes]
        prepare = job.row in ROWS and ROWS[job.row].prepare
        return prepare(self.xp, *inputs) if prepare else inputs

    def time_calls(self, function, inputs, calls):
        start = time.perf_counter()
        for _ in range(calls):
            result = function(*inputs)
        self.wait(result)
        return (time.perf_counter() - start) / calls

    def time_function(self, job, function):
        inputs = self.inputs(job)
        self.wait(inputs)
        first = self.time_calls(function, inputs, 1)
        if first > VERY_SLOW_SECONDS and self.is_steady:
            return first
        if first > SLOW_SECONDS:
            times = [self.time_calls(function, inputs, 1) for _ in range(SLOW_SAMPLES)]
            if min(times) > SLOW_SECONDS:
                return statistics.median(times)
        warmed = job.calls * self.time_calls(function, inputs, job.calls)
        while job.calls > LARGE_ROW_CALLS and warmed < LEAST_WARMING_SECONDS:
            warmed += job.calls * self.time_calls(function, inputs, job.calls)
        times = [self.time_calls(function, inputs, job.calls) for _ in range(SAMPLES)]
        return statistics.median(times)

    def timer(self, job):
        """Compiles and warms a job, and returns the function that times it."""
        function = self.function(job)
        self.time_calls(function, self.inputs(job), 1)
        self.release()

        def timer():
            seconds = self.time_function(job, function)
            self.release()
            return seconds

        return timer
