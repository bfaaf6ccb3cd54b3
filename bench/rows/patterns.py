"""The batch helper and the one-call forms.

`bench/patterns.cpp` says what an operation is in each. The last number is the count of workers.
"""

from suite import catalogue

ORDER = 82


def rows(bench):
    return catalogue(bench, "patterns")
