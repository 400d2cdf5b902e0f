"""The peers' side of loops.lua. Array operations have no loop for each element."""

from row import Row

MANDELBROT = """
    float cr = 3 * x - 3.5f, ci = 3 * y - 3, zr = 0, zi = 0;
    int count = 0;
    for (; count < 256 && zr * zr + zi * zi <= 4; count++) {
        float next = zr * zr - zi * zi + cr;
        zi = 2 * zr * zi + ci;
        zr = next;
    }
    out = count"""

ROWS = {"mandelbrot": Row(None, MANDELBROT)}
