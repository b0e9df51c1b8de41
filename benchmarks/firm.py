"""The firm's model against the 32 cells of Choi's tables 4.2 and 4.3."""

import json
import sys
from pathlib import Path

from benchmarks.harness import parser, print_markdown
from fairdue.payouts.firm import Firm, FittedCurve


def main():
    arguments = parser(__doc__)
    arguments.add_argument("expected", type=Path, help="a JSON file with the cells under D.tables")
    cells = json.loads(arguments.parse_args().expected.read_text())["D"]
    rows, matches = [], 0
    for case in cells["tables"]:
        firm = Firm(
            privacy=case["k_P"], share=case["alpha"], fairness=case["k_F"], minority=case["q"]
        )
        curve, published, expected = FittedCurve(case["k_A"]), case["published"], case["expected"]
        share, size = firm.highest_share(curve), firm.best_size(curve, cells["N"])
        matches += (
            round(share, 3) == published["alpha_threshold"]
            and abs(share - expected["alpha_threshold"]) < 1e-12
        )
        matches += (
            size == published["n"] == expected["n_integer"]
            and abs(firm.profit(curve, size) - expected["profit"]) < 1e-12
        )
        where = [case["table"], case["scenario"], case["dataset"]]
        rows.append([*where, published["alpha_threshold"], f"{share:.4f}", published["n"], size])
    headers = ["Table", "Scenario", "Data", "Published share", "Ours", "Published rows", "Ours"]
    print_markdown(headers, rows)
    print_markdown(["Check", "Target", "Measured"], [["Cells that match", 2 * len(rows), matches]])
    sys.exit(int(matches != 2 * len(rows)))


if __name__ == "__main__":
    main()
