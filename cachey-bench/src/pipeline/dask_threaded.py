"""Times Dask's threaded scheduler, with its opportunistic cache, on graphs from standard input.

Each line is a graph: for each stage, in order and separated by `;`, the positions of its inputs.
Each answer is a line: nanoseconds with an empty cache, the last stage's value, and Dask's version.
"""

import sys
import time

import dask
import dask.threaded
from dask.cache import Cache


def stage(position, *inputs):
    return (position + sum(inputs)) % 2**32


for line in sys.stdin:
    stages = line.rstrip("\n").split(";")
    graph = {
        f"stage-{position}": (stage, position, *(f"stage-{at}" for at in inputs.split()))
        for position, inputs in enumerate(stages)
    }
    with Cache(2**30) as cache:
        start = time.perf_counter_ns()
        value = dask.threaded.get(graph, f"stage-{len(stages) - 1}")
        took = time.perf_counter_ns() - start
    if len(cache.cache.data) != len(stages):
        sys.exit("Dask's cache did not keep every stage")
    print(took, value, dask.__version__, flush=True)
