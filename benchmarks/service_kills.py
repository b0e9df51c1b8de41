"""Kill the market's server at random moments while sellers retry, then check the books."""

import os
import tempfile
from contextlib import ExitStack

from benchmarks.harness import parser, print_markdown
from tests.ledger_support import scratch_postgres
from tests.service_support import Servers, sell_through_kills


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--kills", type=int, default=200)
    arguments.add_argument(
        "--postgres", action="store_true", help="two servers on FAIRDUE_TEST_POSTGRES"
    )
    arguments.add_argument("--tight", action="store_true", help="a budget that keeps running out")
    options = arguments.parse_args()
    with ExitStack() as stack:
        if options.postgres:
            url = stack.enter_context(scratch_postgres(os.environ["FAIRDUE_TEST_POSTGRES"]))
        else:
            url = f"{stack.enter_context(tempfile.TemporaryDirectory())}/market.db"
        servers = stack.enter_context(Servers())
        processes = 2 if options.postgres else 1
        result = sell_through_kills(
            servers, url, kills=options.kills, processes=processes, tight=options.tight
        )
    summary = result["summary"]
    row = {
        "Database": "PostgreSQL, two servers" if options.postgres else "SQLite",
        "Kills": options.kills,
        "Requests repeated": f"{result['retries']:,}",
        "Sales acknowledged": f"{result['sales']:,}",
        "Sales stored (target: the same)": f"{summary.sales:,}",
        "Top-ups": result["top_ups"],
        "Spent": f"{summary.spent / 100:,.2f}",
        "Budget": f"{summary.budget / 100:,.2f}",
    }
    print_markdown(list(row), [row.values()])


if __name__ == "__main__":
    main()
