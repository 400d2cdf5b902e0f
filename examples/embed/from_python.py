"""Lends a tensor to Lua through DLPack, maps it in place, and takes a result back, with no copy.

Usage: python3 from_python.py numpy|torch|cupy [LUA_LIBRARY]
It needs NumPy 2.1, PyTorch 2.9 or CuPy 14, and a gpufunc that Lua's `require` can find.
"""
import ctypes
import importlib
import sys
from ctypes import c_char_p, c_int, c_void_p, py_object

lua = ctypes.PyDLL(sys.argv[2] if len(sys.argv) > 2 else "liblua5.4.so.0", ctypes.RTLD_GLOBAL)
python = ctypes.pythonapi
for function, result, parameters in [
    (lua.luaL_newstate, c_void_p, []),
    (lua.luaL_openlibs, None, [c_void_p]),
    (lua.luaL_loadstring, c_int, [c_void_p, c_char_p]),
    (lua.lua_pushlightuserdata, None, [c_void_p, c_void_p]),
    (lua.lua_pcallk, c_int, [c_void_p, c_int, c_int, c_int, c_void_p, c_void_p]),
    (lua.lua_touserdata, c_void_p, [c_void_p, c_int]),
    (lua.lua_tolstring, c_char_p, [c_void_p, c_int, c_void_p]),
    (lua.lua_settop, None, [c_void_p, c_int]),
    (lua.lua_close, None, [c_void_p]),
    (python.PyCapsule_GetPointer, c_void_p, [py_object, c_char_p]),
    (python.PyCapsule_SetName, c_int, [py_object, c_char_p]),
    (python.PyCapsule_New, py_object, [c_void_p, c_char_p, c_void_p]),
]:
    function.restype, function.argtypes = result, parameters

# A capsule keeps only a pointer to its name.
FRESH, USED = b"dltensor_versioned", b"used_dltensor_versioned"


def to_pointer(tensor):
    capsule = tensor.__dlpack__(max_version=(1, 0))
    pointer = python.PyCapsule_GetPointer(capsule, FRESH)
    python.PyCapsule_SetName(capsule, USED)
    return pointer


class FromPointer:
    """A single-use argument for from_dlpack. x:todlpack() has synchronised, so the stream is ignored."""

    def __init__(self, pointer, device):
        self.pointer, self.device = pointer, device

    def __dlpack__(self, **_):
        return python.PyCapsule_New(self.pointer, FRESH, None)

    def __dlpack_device__(self):
        return self.device


def call(state, source, *pointers):
    """Runs a chunk with the pointers as its arguments, and returns the pointer that it returns."""
    failed = lua.luaL_loadstring(state, source.encode())
    if not failed:
        for pointer in pointers:
            lua.lua_pushlightuserdata(state, pointer)
        failed = lua.lua_pcallk(state, len(pointers), 1, 0, None, None)
    result = lua.lua_tolstring(state, -1, None) if failed else lua.lua_touserdata(state, -1)
    lua.lua_settop(state, 0)
    if failed:
        raise RuntimeError(result.decode())
    return result


def main(name):
    library = importlib.import_module(name)
    on_gpu = {"device": "cuda"} if name == "torch" and library.cuda.is_available() else {}
    tensor = library.arange(12, dtype=library.float32, **on_gpu).reshape(3, 4)

    state = lua.luaL_newstate()
    lua.luaL_openlibs(state)
    pointer = call(state, """
        local gpu = require("gpufunc")
        local x = gpu.fromdlpack(...)
        x:apply(function(v) return v * v end)
        return x:sum(1):todlpack()
    """, to_pointer(tensor[:, 1::2]))
    sums = library.from_dlpack(FromPointer(pointer, tensor.__dlpack_device__()))
    lua.lua_close(state)

    print(tensor, sums, sep="\n")
    assert tensor.tolist() == [[0, 1, 2, 9], [4, 25, 6, 49], [8, 81, 10, 121]]
    assert sums.tolist() == [107, 179]


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "numpy")
