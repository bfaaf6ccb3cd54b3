"""Features.

`bench/features.cpp` says what an operation is in each. The last number is the count of workers.
"""

from suite import catalogue

ORDER = 80


def rows(bench):
    return catalogue(bench, "features")
