"""An area's results as Markdown."""

from benchmarks.everything.cases import AWKWARD, SIZES
from benchmarks.harness import print_markdown

LEGEND = (
    "A cell has wall / CPU seconds, peak MB with the floor's in brackets, and CPU time as a "
    "multiple of the floor's, in bold above 3. Growth is CPU time from usual to large, with the "
    "floor's in brackets. In Python the peak is what the call adds, and kernels are compiled "
    "beforehand. For a command it is the whole process, and the floor includes starting Python and "
    "importing the libraries that the command needs."
)


def _figure(number):
    return f"{number:,.0f}" if number >= 10 else f"{number:.2g}"


def cell(result):
    if result is None or isinstance(result, str):
        return (result and f"**failed**: {' '.join(result.split())[:200]}") or ""
    ours, ratio = result.ours, f"{_figure(result.ratio)}×"
    peaks = f"{ours.peak / 1e6:,.0f} ({result.floor.peak / 1e6:,.0f}) MB"
    ratio = f"**{ratio}**" if result.ratio > 3 else ratio
    return f"{_figure(ours.wall)} / {_figure(ours.cpu)} s, {peaks}, {ratio}"


def _growth(usual, large):
    if not (hasattr(usual, "ours") and hasattr(large, "ours")):
        return ""
    return f"{large.ours.cpu / usual.ours.cpu:.1f} ({large.floor.cpu / usual.floor.cpu:.1f})"


def print_area(area, results):
    """`results` has, for each case that ran, its results by size."""
    print(f"### {area.TITLE}\n\n{area.NOTE}\n")
    sized = [
        [case.feature, case.interface, case.floor]
        + [cell(found.get(size)) for size in SIZES]
        + [_growth(found.get("usual"), found.get("large"))]
        for case, found in results.items()
        if found.keys() & SIZES
    ]
    if sized:
        print_markdown(["Feature", "Through", "Floor", "Small", "Usual", "Large", "Growth"], sized)
    shaped = {case: found for case, found in results.items() if found.keys() & AWKWARD}
    if shaped:
        shapes = [shape for shape in AWKWARD if any(shape in found for found in shaped.values())]
        rows = [
            [case.feature, case.interface, *(cell(found.get(shape)) for shape in shapes)]
            for case, found in shaped.items()
        ]
        print_markdown(["Feature", "Through", *shapes], rows)
    for name in dict.fromkeys(case.floor for case in results):
        print(f"- **{name}**: {area.FLOORS[name]}.")
    print(flush=True)
