"""A Flower grid whose nodes are functions in this process."""

import random

from flwr.app import ArrayRecord, Error, Message, MetricRecord, RecordDict
from flwr.proto.node_pb2 import NodeInfo
from flwr.supercore.task_identity import TaskIdentity


def content(arrays, samples):
    metrics = MetricRecord({"num-examples": samples, "train_loss": 1.0})
    return RecordDict({"arrays": ArrayRecord(arrays), "metrics": metrics})


class LocalGrid:
    """A node takes a message and returns its reply's content. It raises to fail, and returns
    None to time out. Replies arrive in the order of the ids, or shuffled."""

    def __init__(self, nodes, names=None, shuffle=None, keys=None):
        TaskIdentity.run_id = TaskIdentity.node_id = TaskIdentity.task_id = 1
        self.nodes, self.names, self.shuffle = nodes, names or {}, shuffle
        self.keys = keys or {}

    def get_node_ids(self):
        return list(self.nodes)

    def get_nodes(self):
        return [
            NodeInfo(node_id=node, name=self.names.get(node), public_key=self.keys.get(node))
            for node in self.nodes
        ]

    def send_and_receive(self, messages, timeout=None):
        replies = []
        for message in sorted(messages, key=lambda message: message.metadata.dst_node_id):
            try:
                answer = self.nodes[message.metadata.dst_node_id](message)
            except Exception as error:
                answer = Error(2, repr(error))
            if answer is not None:
                replies.append(Message(answer, reply_to=message))
        if self.shuffle is not None:
            random.Random(self.shuffle).shuffle(replies)
        return replies
