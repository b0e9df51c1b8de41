"""What every command that pays does with its result: post it and show it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from fairdue.cli.terminal import print_line, print_notices, print_table
from fairdue.errors import InputError
from fairdue.payouts import Payout


def check_out(out: Path, names: Iterable[str], sources: list[Path]) -> None:
    """Refuse now what would fail, or destroy an input, after the work."""
    if not next(place for place in (out, *out.absolute().parents) if place.exists()).is_dir():
        raise InputError(f"Cannot write to {out}: a file is in the way. Name a folder.")
    for name in names:
        if (out / name).is_dir() or (out / name).resolve() in map(Path.resolve, sources):
            raise InputError(f"The results would replace {out / name}. Name another folder.")


def post_payout(
    payout: Payout, db: str, id: str | None, memo: str, kind: str = "payout"
) -> dict[str, Any]:
    """Post to the ledger, and return a receipt. Without an `id`, a rerun never pays again."""
    from fairdue.ledger import Ledger

    with Ledger(db, payout.currency) as ledger:
        earlier = {}
        if not id:
            id = f"{kind}/{str(payout.fingerprint)[:20]}/{payout.amount:f}"
            names = {payment.provider for payment in payout.payouts}
            earlier = {
                line.entry: line
                for line in ledger.statement()
                if line.entry.startswith(f"{kind}/") and line.contributor in names
            }
            alike = [entry for entry in earlier if entry.endswith(f"/{payout.amount:f}")]
            if alike and id not in earlier:  # a corrected table, or other columns
                line = earlier[alike[-1]]
                raise InputError(
                    f"{ledger.database.name} already shared {payout.amount:,f} {payout.currency} "
                    f"among these providers on {line.time:%Y-%m-%d} ({line.memo}), and entries "
                    "never change. Nothing was posted. If this is a further payment, "
                    "name it with --id."
                )
        posted = payout.post(ledger, id, memo)
        others = [entry for entry in earlier if entry != id]
        return {"name": ledger.database.name, "id": id, "posted": posted, "adds_to": others}


def print_receipt(receipt: dict[str, Any] | None) -> None:
    if receipt and receipt["posted"]:
        print_line(f"Posted to {receipt['name']} as {receipt['id']}.")
        if earlier := receipt["adds_to"]:
            print_notices([f"This is owed on top of the earlier payout {earlier[-1]}."])
    elif receipt:
        print_line(f"Nothing more is owed in {receipt['name']}. To pay again, give a new --id.")


def print_payout(payout: Payout) -> None:
    print_table(
        [
            "Provider",
            "Rows",
            "Share",
            "95% interval",
            f"Amount ({payout.currency})",
            "Of which held",
        ],
        [
            [
                payment.provider,
                "" if payment.rows is None else f"{payment.rows:,}",
                f"{payment.share:.1%}",
                f"{payment.share_low:.1%} to {payment.share_high:.1%}",
                f"{payment.amount:,f}",
                f"{payment.held:,f}",
            ]
            for payment in sorted(payout.payouts, key=lambda payment: -payment.share)
        ],
    )
    print_line(
        f"Of {payout.amount:,f} {payout.currency}, {payout.payable:,f} is payable "
        f"and {payout.held:,f} is held."
    )
    if payout.score is not None and payout.baseline is not None:
        print_line(
            f"The model scores {payout.score:.3f} ({payout.metric or 'your score'}), "
            f"against {payout.baseline:.3f} with no data."
        )
    print_notices(payout.notices)
