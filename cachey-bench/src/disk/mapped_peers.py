"""Times a repeated hit on a mapped result for `cachey-bench disk mapped`.

Usage: mapped_peers.py joblib|datasets FOLDER BYTES HITS
Stores the value if FOLDER lacks it. Prints the nanoseconds for one hit, and the peer's version.
"""

import os
import sys
import time

import numpy

peer, folder, size, hits = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
TEXT = "twenty-four bytes a row."

if peer == "joblib":
    import joblib as library

    @library.Memory(folder, mmap_mode="r", verbose=0).cache
    def array(size):
        return numpy.full(size // 4, 0.5, numpy.float32)

    def hit():
        result = array(size)
        assert isinstance(result, numpy.memmap) and result[-1] == 0.5

else:
    import datasets as library
    import pyarrow

    # Its best case: one batch, and only the step with which a cached `map` ends.
    path = os.path.join(folder, "table.arrow")
    if not os.path.exists(path):
        os.makedirs(folder)
        rows = size // (8 + len(TEXT) + 4)
        table = pyarrow.table({"number": numpy.arange(rows), "text": pyarrow.repeat(TEXT, rows)})
        with pyarrow.ipc.new_stream(path, table.schema) as writer:
            writer.write(table)

    def hit():
        assert library.Dataset.from_file(path).data["text"][-1].as_py() == TEXT


hit()
start = time.perf_counter_ns()
for _ in range(hits):
    hit()
print((time.perf_counter_ns() - start) / hits, library.__version__)
