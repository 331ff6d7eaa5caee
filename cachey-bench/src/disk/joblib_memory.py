"""Times joblib.Memory for `cachey-bench disk`.

Usage: joblib_memory.py FOLDER BYTES CALLS
Prints the nanoseconds for one store and for one hit, and joblib's version.
"""

import os
import sys
import time

import joblib

folder, size, calls = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
value = os.urandom(size)
runs = 0


@joblib.Memory(folder, verbose=0).cache
def stored(key):
    global runs
    runs += 1
    return value


def nanos_per_call():
    start = time.perf_counter_ns()
    for key in range(calls):
        result = stored(key)
    elapsed = time.perf_counter_ns() - start
    assert result == value
    return elapsed / calls


# The first call also records the function's source.
stored(-1)
store, hit = nanos_per_call(), nanos_per_call()
assert runs == calls + 1
print(store, hit, joblib.__version__)
