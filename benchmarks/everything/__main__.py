"""Time every feature through every interface, beside a floor that is measured in the same run.

The tables go to standard output, and progress to standard error. It exits with 1 if a case fails.
"""

import os
import secrets
import sys
import time

from benchmarks.everything import starting, tabulating
from benchmarks.everything.cases import AREAS, AWKWARD, SIZES, area
from benchmarks.harness import parser

# Idle BLAS threads spin, which would count as CPU time. Flower reads its settings on import.
ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
}


def _arguments():
    arguments = parser(__doc__)
    only = f"run what has one of these in 'AREA FEATURE INTERFACE': {', '.join(AREAS)}, starting"
    arguments.add_argument("--only", nargs="+", default=[""], metavar="TEXT", help=only)
    sizes = (*SIZES, "awkward", *AWKWARD)
    arguments.add_argument("--sizes", nargs="+", choices=sizes, default=sizes)
    arguments.add_argument(
        "--seed", type=int, default=secrets.randbelow(10**6), help="default: new"
    )
    arguments.add_argument("--timeout", type=float, default=60, help="seconds for each case")
    arguments.add_argument("--profile", action="store_true", help="profile the calls in Python")
    return arguments.parse_args()


def main():
    given, began, failures, ran = _arguments(), time.perf_counter(), 0, False
    os.environ.update(ENVIRONMENT)
    from benchmarks.everything import inputs, isolation

    def is_wanted(label):
        return any(text in label for text in given.only)

    sizes = {*given.sizes, *(AWKWARD if "awkward" in given.sizes else ())}
    print(
        f"{tabulating.LEGEND}\n\n{inputs.DESCRIPTION} All are drawn with `--seed {given.seed}`.\n"
    )
    for name in AREAS:
        results = {}
        for number, case in enumerate(area(name).CASES):
            label = f"{name} {case.feature} {case.interface}"
            for size in (size for size in case.sizes if size in sizes and is_wanted(label)):
                start = time.perf_counter()
                result = isolation.run(name, number, size, given.seed, given.timeout, given.profile)
                results.setdefault(case, {})[size] = result
                failures += isinstance(result, str)
                took = time.perf_counter() - start
                print(f"{label}, {size} [{took:.1f} s]: {tabulating.cell(result)}", file=sys.stderr)
        if results:
            ran = True
            tabulating.print_area(area(name), results)
    if is_wanted("starting"):
        failures += starting.report()
    elif not ran:
        sys.exit("No case matches --only and --sizes.")
    print(f"The sweep took {time.perf_counter() - began:.0f} s.")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
