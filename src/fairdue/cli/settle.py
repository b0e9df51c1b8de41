"""fairdue ledger settle, and the commands that look after its batches."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from fairdue.cli.books import open_ledger, print_records, when
from fairdue.cli.contract import Confirmations, Keystore, OptionalAddress
from fairdue.cli.options import DEFAULT_DB, Db, FileOptions, Json
from fairdue.cli.terminal import print_json, print_line, print_notices
from fairdue.errors import InputError
from fairdue.files import write_file

if TYPE_CHECKING:
    from fairdue.ledger import Ledger
    from fairdue.ledger.settlement import Batch

BatchNumber = Annotated[int, Parameter(help="The batch's number.")]


def settle(
    *,
    out: Annotated[
        Path | None, Parameter(help="The CSV file to write. Default: fairdue-batch-N.csv.")
    ] = None,
    payees: Annotated[
        Path | None,
        Parameter(help="A table with a 'contributor' column and bank details, or an 'address'."),
    ] = None,
    advance: Annotated[
        bool,
        Parameter(help="Pay creditors from your own funds before debtors pay in.", negative=()),
    ] = False,
    rpc: Annotated[str | None, Parameter(help="Pay on Ethereum, through this node.")] = None,
    contract: OptionalAddress = None,
    keystore: Keystore = None,
    confirmations: Confirmations = None,
    file: FileOptions = FileOptions(),  # noqa: B008
    db: Db = DEFAULT_DB,
    json: Json = False,
) -> None:
    """Pay what is payable, exactly once: by a CSV batch for a bank, or on Ethereum.

    If it is interrupted, run it again.
    """
    from fairdue.ledger.settlement import settle_by_bank, settle_on_chain

    if rpc is None and (contract or keystore or confirmations is not None):
        raise InputError("--contract, --keystore and --confirmations need --rpc.")
    if rpc is not None and (out or not payees):
        raise InputError("Paying on Ethereum needs --payees, and writes no --out file.")
    if payees is None and file != FileOptions():
        raise InputError("--encoding, --sheet and --decimal describe --payees, which is missing.")
    details = None if payees is None else _read_payees(payees, file, addresses=rpc is not None)
    with open_ledger(db) as ledger:
        if rpc is None or details is None:
            done = list(filter(None, [settle_by_bank(ledger, out, details, advance=advance)]))
        else:
            from fairdue.ledger.chain import Chain, load_key

            chain = Chain(rpc, load_key(keystore), confirmations=confirmations)
            addresses = {name: detail["address"] for name, detail in details.items()}
            done = settle_on_chain(ledger, chain, addresses, contract, advance=advance)
        records = [_describe(ledger, batch) for batch in done]
        notices = _resumed(done, out) + _left_unpaid(ledger, details)
    if json:
        print_json({"batches": records, "notices": notices})
        return
    for record in records:
        print_line("Batch {batch}: {total} in {payments} payment(s), {where}".format(**record))
    if not records:
        print_line("Nothing to pay.")
    print_notices(notices)


def _read_payees(path: Path, options: FileOptions, addresses: bool) -> dict[str, dict[str, str]]:
    from fairdue.tables import read_table

    needed = ["contributor", "address"] if addresses else ["contributor"]
    payees: dict[str, dict[str, str]] = {}
    table = read_table(path, expect=needed, text=needed, **vars(options))
    # Read again with every column as text, so that an account number keeps its zeros.
    table = read_table(path, expect=needed, text=table.frame.columns, **vars(options))
    for row in table.frame.rename({table.column(c): c for c in needed}).iter_rows(named=True):
        name = row.pop("contributor")
        details = {column: cell or "" for column, cell in row.items()}
        blank = not details["address"] if addresses else details and not any(details.values())
        if name is None or blank:
            continue
        if payees.setdefault(name, details) != details:
            raise InputError(f"{path} lists {name!r} twice, with different details. Keep one.")
    return payees


def _resumed(done: list["Batch"], out: Path | None) -> list[str]:
    """Say so when a bank file is not where this run would have put it."""
    notices = []
    for batch in done:
        if batch.method != "bank":
            continue
        path = Path(batch.route["file"])
        if not path.exists():
            notices.append(
                f"An interrupted run began batch {batch.number}, and {path} is no longer there. "
                "If the bank never got it, use 'fairdue ledger reprint'."
            )
        elif out and out.absolute() != path:
            notices.append(f"An interrupted run began batch {batch.number}, so it went to {path}.")
    return notices


def _left_unpaid(ledger: "Ledger", payees: dict[str, Any] | None) -> list[str]:
    from fairdue.ledger.backing import awaiting_debtors

    notices, balances = [], ledger.balances()
    with ledger.database.transaction(write=False) as transaction:
        waiting = awaiting_debtors(transaction, {name: b.payable for name, b in balances.items()})
    for name, balance in balances.items():
        amount = f"{ledger.currency.format(abs(balance.payable))} {ledger.currency.code}"
        if balance.payable < 0:
            notices.append(f"{name} owes {amount}. Record it with 'fairdue ledger receive'.")
        elif balance.payable and payees is not None and name not in payees:
            notices.append(f"{name} has no details in --payees, so {amount} stays payable.")
        elif waiting.get(name):
            notices.append(
                f"{name}'s other {amount} waits until those who owe pay in. "
                "To pay it from your own funds, add --advance."
            )
        elif balance.payable:
            notices.append(f"{name} has another {amount} payable. Settle again to pay it.")
        if balance.held:
            held = f"{ledger.currency.format(balance.held)} {ledger.currency.code}"
            notices.append(f"{name} has {held} held. See 'fairdue ledger holds'.")
        if balance.sending:
            notices.append(f"{name} is in an unfinished batch. See 'fairdue ledger batches'.")
    return notices


def _describe(ledger: "Ledger", batch: "Batch") -> dict[str, Any]:
    return {
        "batch": batch.number,
        "time": when(batch.time),
        "state": batch.state,
        "where": batch.route.get("file")
        or "chain {chain}, contract {contract}".format(**batch.route),
        "payments": len(batch.payments),
        "total": ledger.currency.format(batch.total),
    }


def batches(*, db: Db = DEFAULT_DB, json: Json = False) -> None:
    """List the settlements so far."""
    from fairdue.ledger import settlement

    with open_ledger(db) as ledger:
        records = [_describe(ledger, batch) for batch in settlement.batches(ledger)]
    print_records("batches", records, json, text_columns=4)


def reprint(
    batch: BatchNumber,
    *,
    out: Annotated[Path, Parameter(help="The CSV file to write.")],
    db: Db = DEFAULT_DB,
) -> None:
    """Write a copy of a paid batch, with the same references. Never send a bank both."""
    from fairdue.ledger import settlement

    with open_ledger(db) as ledger:
        found = settlement.find_batch(ledger, batch)
        if found.state != "paid":
            raise InputError(f"Batch {batch} is {found.state}; only a paid one can be reprinted.")
        settlement.check_free(out)
        write_file(out, settlement.bank_file(ledger, found))
    print_line(f"Wrote a copy of batch {batch} to {out}.")


def cancel(
    batch: BatchNumber,
    *,
    never_sent: Annotated[
        bool, Parameter(help="You have checked that it was not, and cannot be, paid.", negative=())
    ] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Make an unfinished batch payable again, when its key, chain or folder is gone for good."""
    from fairdue.ledger import settlement

    if not never_sent:
        raise InputError(
            "Cancelling a batch that was sent pays it twice. Run 'fairdue ledger settle' to "
            "finish it safely; if that cannot be done, check by hand and add --never-sent."
        )
    with open_ledger(db) as ledger:
        settlement.cancel(ledger, batch)
    print_line(f"Batch {batch} is cancelled, and its amounts are payable again.")
