"""Time and memory of a call or a command. Linux only, since it reads /proc."""

import ctypes
import json
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

COMPILING = "Compiling"

# A child's peak memory starts at its parent's, so commands are started from a tiny process.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
figures = [time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024]
print(f"\\n{figures}", file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Usage:
    wall: float
    cpu: float
    peak: int

    def then(self, other):
        return Usage(self.wall + other.wall, self.cpu + other.cpu, self.peak + other.peak)

    def times(self, factor):
        return Usage(self.wall * factor, self.cpu * factor, self.peak)


def memory(field, process="self"):
    return 1024 * int(
        re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1]
    )


def of_call(work, *arguments):
    """The usage and the result. The peak is what the call adds to the process."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before, wall, cpu = memory("VmRSS"), time.perf_counter(), time.process_time()
    result = work(*arguments)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    if isinstance(result, Usage):
        return result, None
    return Usage(wall, cpu, max(memory("VmHWM") - before, 0)), result


def of_command(words, **how):
    """The usage, the standard output and the standard error. The peak is the whole process's."""
    launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, words)]
    done = subprocess.run(launch, capture_output=True, text=True, **how)
    errors, _, figures = done.stderr.rstrip().rpartition("\n")
    if done.returncode:
        raise RuntimeError(errors.strip().rpartition("\n")[2] or f"exit status {done.returncode}")
    return Usage(*json.loads(figures)), done.stdout, errors


def best_of(repeats, words):
    return min((of_command(words)[0] for _ in range(repeats)), key=lambda usage: usage.cpu)


def of_importing(modules, repeats=2):
    return best_of(repeats, [sys.executable, "-c", f"import {modules}"])
