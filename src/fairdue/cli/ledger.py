"""fairdue ledger: see, check and settle what is owed."""

from datetime import UTC, datetime
from typing import Annotated

from cyclopts import App, Parameter

from fairdue.cli import settle
from fairdue.cli.books import open_ledger, print_records, when
from fairdue.cli.options import DEFAULT_DB, Db, Json
from fairdue.cli.terminal import print_json, print_line, print_table

app = App(name="ledger", help="See, check and settle what is owed.")
app.command("fairdue.cli.contract:app", name="contract", help="Run a redistribution on Ethereum.")

Contributor = Annotated[str, Parameter(help="The contributor's name.")]
OptionalContributor = Annotated[str | None, Parameter(help="A contributor. Default: everyone.")]
HoldNumbers = Annotated[
    tuple[int, ...],
    Parameter(help="Only these holds. Default: all of theirs.", consume_multiple=True, negative=()),
]
Memo = Annotated[str, Parameter(help="A note for the statement.")]

_BALANCE_PARTS = ("owed", "payable", "held", "sending", "paid")


@app.command
def balances(*, db: Db = DEFAULT_DB, json: Json = False) -> None:
    """Show what each contributor is owed, and how much of it is payable now."""
    with open_ledger(db) as ledger:
        found, currency = ledger.balances(), ledger.currency
    parts = {
        part: {name: currency.format(getattr(balance, part)) for name, balance in found.items()}
        for part in _BALANCE_PARTS
    }
    if json:
        print_json({"currency": currency.code, **parts})
        return
    rows = [[name, *(parts[part][name] for part in parts)] for name in found]
    totals = (sum(getattr(balance, part) for balance in found.values()) for part in parts)
    rows.append([f"Total, {currency.code}", *map(currency.format, totals)])
    print_table(["Contributor", *map(str.capitalize, parts)], rows)


@app.command
def statement(
    contributor: OptionalContributor = None, *, db: Db = DEFAULT_DB, json: Json = False
) -> None:
    """List a contributor's transfers, with what was owed after each."""
    with open_ledger(db) as ledger:
        money = ledger.currency.format
        lines = [
            {
                "time": when(line.time),
                "contributor": line.contributor,
                "event": line.event,
                "entry": line.entry,
                "memo": line.memo,
                "amount": money(line.amount),
                "owed": money(line.owed),
            }
            for line in ledger.statement(contributor)
        ]
    print_records("transfers", lines, json, text_columns=5)


@app.command
def verify(
    *,
    head: Annotated[
        str | None, Parameter(help="A hash printed earlier, which must still be in the chain.")
    ] = None,
    db: Db = DEFAULT_DB,
    json: Json = False,
) -> int:
    """Replay the ledger, and exit with 1 if anything was altered."""
    with open_ledger(db) as ledger:
        result = ledger.verify(head)
    if json:
        print_json({"ok": result.ok, **vars(result)})
    elif result.ok:
        print_line(f"The ledger is intact: {result.transfers:,} transfers, head {result.head}")
    else:
        for problem in result.problems:
            print_line(problem)
    return 0 if result.ok else 1


@app.command
def holds(
    contributor: OptionalContributor = None, *, db: Db = DEFAULT_DB, json: Json = False
) -> None:
    """List held earnings. Those with no date wait for 'release' or 'void'."""
    with open_ledger(db) as ledger:
        reasons = ledger.freezes()
        records = [
            {
                "contributor": hold.owner,
                "source": hold.source.removesuffix(":"),
                "until": hold.due and when(datetime.fromtimestamp(hold.due / 1000, UTC)),
                "reason": reasons.get((hold.source, hold.account)),
                "hold": hold.number,
                "amount": ledger.currency.format(hold.amount),
            }
            for hold in ledger.holds(contributor)
        ]
    print_records("holds", records, json, text_columns=4)


@app.command
def release(
    contributor: Contributor, *, hold: HoldNumbers = (), memo: Memo = "", db: Db = DEFAULT_DB
) -> None:
    """Make a contributor's held earnings payable."""
    with open_ledger(db) as ledger:
        amount = ledger.currency.format(ledger.release(contributor, hold, memo))
        print_line(f"Released {amount} {ledger.currency.code} to {contributor}.")


@app.command
def void(
    contributor: Contributor, *, hold: HoldNumbers = (), memo: Memo = "", db: Db = DEFAULT_DB
) -> None:
    """Cancel a contributor's held earnings. Those from a campaign return to its budget."""
    with open_ledger(db) as ledger:
        amount = ledger.currency.format(ledger.void(contributor, hold, memo))
        print_line(f"Voided {amount} {ledger.currency.code} of {contributor}'s earnings.")


@app.command
def receive(
    contributor: Contributor,
    *,
    amount: Annotated[str, Parameter(help="The sum that arrived.")],
    id: Annotated[str, Parameter(help="The payment's reference. Each is recorded once.")],
    memo: Memo = "",
    db: Db = DEFAULT_DB,
) -> None:
    """Record money that came in: a participant's debt, or a payment that the bank returned."""
    with open_ledger(db) as ledger:
        minor = ledger.currency.to_minor(amount)
        posted = ledger.post_receipt(f"receipt/{id}", contributor, minor, memo)
    print_line("Recorded." if posted else "Nothing new to record.")


for command in (settle.settle, settle.batches, settle.reprint, settle.cancel):
    app.command(command)
