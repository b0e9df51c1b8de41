"""A Flower app whose payout can be worked out by hand, since its score is linear."""

from pathlib import Path

import numpy as np
from flwr.app import ArrayRecord, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import ServerApp
from flwr.serverapp.strategy import FedAvg

client = ClientApp()
server = ServerApp()


@client.train()
def train(message, context):
    [model], own = message.content["arrays"].to_numpy_ndarrays(), context.node_config
    if "goal" in own:
        model = (model + own["goal"]) / 2
    arrays = ArrayRecord([np.resize(model, own.get("size", len(model)))])
    metrics = MetricRecord({"num-examples": own["samples"]})
    return Message(RecordDict({"arrays": arrays, "metrics": metrics}), reply_to=message)


@server.main()
def main(grid, context):
    from fairdue.federated.flower import Accounted
    from fairdue.reports.federated import write_report

    out = Path(context.run_config["out"])
    inner = FedAvg(fraction_evaluate=0.0, min_train_nodes=4, min_available_nodes=4)
    strategy = Accounted(inner, lambda model: model[0].mean())
    strategy.start(grid, ArrayRecord([np.zeros(3)]), num_rounds=2)
    write_report(out, strategy.payout("650.00", db=out / "ledger.db"), strategy.book)
