"""An ordinary Flower client: it knows nothing of fairdue."""

from flwr.app import ArrayRecord, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp

from digits import task

app = ClientApp()


@app.train()
def train(message, context):
    X, y = task.load(context.node_config["partition-id"], context.node_config["num-partitions"])
    model = task.make_model()
    model.load_state_dict(message.content["arrays"].to_torch_state_dict())
    task.fit(model, X, y)
    metrics = MetricRecord({"num-examples": len(y)})
    reply = RecordDict({"arrays": ArrayRecord(model.state_dict()), "metrics": metrics})
    return Message(reply, reply_to=message)
