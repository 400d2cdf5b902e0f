"""The peers' side of rows/files.lua. Prints the seconds for one of these:

upload BYTES | download BYTES | loadtxt PATH SEPARATOR
"""

import statistics
import sys
import timeit

import numpy


def upload(size):
    import cupy

    x = numpy.ones(int(size) // 4, "float32")
    return lambda: (cupy.asarray(x), cupy.cuda.Device().synchronize())


def download(size):
    import cupy

    return cupy.ones(int(size) // 4, "float32").get


def loadtxt(path, separator):
    return lambda: numpy.loadtxt(path, delimiter=separator.strip() or None)


run = {"upload": upload, "download": download, "loadtxt": loadtxt}[sys.argv[1]](*sys.argv[2:])
run()
print(statistics.median(timeit.repeat(run, number=1, repeat=5)))
