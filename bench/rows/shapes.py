"""Shapes that were not tuned.

These are in `bench/shapes.cpp`. The last number is the count of workers, which may exceed the cores.
"""

from suite import catalogue

ORDER = 90


def rows(bench):
    return catalogue(bench, "shapes")
