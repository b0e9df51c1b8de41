"""FedAvg with accounts, which ends in a payout, a report and ledger entries."""

from pathlib import Path

import torch
from flwr.app import ArrayRecord
from flwr.serverapp import ServerApp
from flwr.serverapp.strategy import FedAvg

from digits import task
from fairdue.federated.flower import Accounted
from fairdue.reports.federated import write_report

app = ServerApp()


@app.main()
def main(grid, context):
    out = Path(context.run_config["out"]).absolute()
    out.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    checkpoint, model, done = out / "model.pt", task.make_model().state_dict(), 0
    if checkpoint.exists():
        model, done = torch.load(checkpoint, weights_only=True)

    def save(round, arrays):
        torch.save((arrays.to_torch_state_dict(), done + round), out / "model.new")
        (out / "model.new").replace(checkpoint)

    strategy = Accounted(
        FedAvg(fraction_evaluate=0.0, min_train_nodes=3),
        task.make_score(),
        path=out / "accounts.json",
    )
    strategy.start(grid, ArrayRecord(model), context.run_config["rounds"] - done, evaluate_fn=save)

    payout = strategy.payout(context.run_config["amount"], db=out / "ledger.db")
    write_report(out, payout, strategy.book)
    print(payout)
