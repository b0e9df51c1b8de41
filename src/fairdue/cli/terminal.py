"""Everything that the commands print. Users' text never becomes markup or a control code."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich.cells import cell_len


def printable(text: object) -> str:
    if (text := str(text)).isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\xa0" else ascii(c)[1:-1] for c in text)


def print_line(text: str = "") -> None:
    print(printable(text))


def print_json(result: dict[str, Any]) -> None:
    print(json.dumps(result, allow_nan=False))


def print_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        print_line(f"Notice: {notice}")


def print_error(message: str) -> None:
    print(f"Error: {printable(message)}", file=sys.stderr)


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], *, text_columns: int = 1
) -> None:
    """Print a table whose first `text_columns` are aligned left and the others right."""
    lines = [[*map(printable, row), *[""] * (len(headers) - len(row))] for row in (headers, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]

    def laid_out(cells: list[str]) -> str:
        # Rich's tables take half a millisecond a row, and fold amounts in a narrow terminal.
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True))
        padded = (
            cell + gap if position < text_columns else gap + cell
            for position, (cell, gap) in enumerate(zip(cells, gaps, strict=True))
        )
        return "   ".join(padded).rstrip()

    header, *body = map(laid_out, lines)
    print("", header, "-" * (sum(widths) + 3 * len(widths) - 3), *body, "", sep="\n")


@contextmanager
def working(label: str) -> Iterator[Callable[[float], None]]:
    """Show a progress bar on a terminal, and say so if kernels have to be compiled.

    Yields a function that takes the fraction done.
    """
    from numba.core import event
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)

    class CompileNotice(event.Listener):
        said = False

        def on_start(self, _: event.Event) -> None:
            if not self.said:
                self.said = True
                console.print("Compiling for this machine; later runs skip this.")

        def on_end(self, _: event.Event) -> None:
            pass

    bar = Progress(console=console, transient=True, disable=not console.is_terminal)
    with bar, event.install_listener("numba:compile", CompileNotice()):
        task = bar.add_task(label, total=None)
        yield lambda done: bar.update(task, total=1.0, completed=done)
