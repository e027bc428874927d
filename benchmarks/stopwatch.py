"""stopwatch.py FIGURES.json TIMEOUT COMMAND...: run a command, and save its time and peak memory.

A child's peak memory counts that of the process which started it, so commands start from this small one.
"""

import json
import resource
import subprocess
import sys
from pathlib import Path
from threading import Timer
from time import perf_counter

RSS_BYTES = 1 if sys.platform == "darwin" else 1024

if __name__ == "__main__":
    start = perf_counter()
    with subprocess.Popen(sys.argv[3:]) as process:
        timer = Timer(float(sys.argv[2]), process.kill)  # wait(timeout) polls, which would blur short times
        timer.daemon = True
        timer.start()
    wall, usage = perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    figures = {"wall": wall, "cpu": usage.ru_utime + usage.ru_stime, "peak_mb": usage.ru_maxrss * RSS_BYTES / 2**20}
    Path(sys.argv[1]).write_text(json.dumps(figures))
    sys.exit(process.returncode)
