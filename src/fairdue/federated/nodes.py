"""The names under which Flower's nodes are paid. What a node says of itself is ignored."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from fairdue.errors import InputError


class NodeNames:
    """A node keeps its first name, and never takes another's.

    `saved` holds names by public key, which outlasts the id when a SuperLink loses its state.
    """

    def __init__(
        self, given: Mapping[int, str], saved: dict[str, str], remark: Callable[[str], None]
    ) -> None:
        named = all(isinstance(name, str) and name.strip() for name in given.values())
        if not named or len(set(given.values())) < len(given):
            raise InputError("Give each node in `names` a name of its own, as text.")
        self._given = {str(node): name for node, name in given.items()}
        self._saved, self._remark = saved, remark
        self._reserved, self._taken = set(given.values()), {*given.values(), *saved.values()}
        self._identities: dict[int, str] = {}

    def meet(self, nodes: Iterable[Any]) -> None:
        """Take the SuperLink's word on the nodes that are connected."""
        for node in sorted(nodes, key=lambda node: (node.registered_at, node.node_id)):
            if node.public_key:
                self._identities[node.node_id] = hashlib.sha256(node.public_key).hexdigest()[:32]
            self.of(node.node_id, node.name.strip())

    def of(self, node: int, registered: str = "") -> str:
        identity = self._identities.get(node, str(node))
        if str(node) in self._given:
            self._saved[identity] = self._given[str(node)]
        elif identity not in self._saved or self._saved[identity] in self._reserved:
            name = self._saved.pop(identity, registered)
            if not name:
                name = f"node-{node}"
                self._remark(
                    "Nodes with no registered name are paid by node id, which changes when an "
                    "unauthenticated node restarts. Register them with the SuperLink, by name."
                )
            if name in self._taken:
                self._remark(f"Several nodes are named {name}. All but one carry their ids.")
                name = f"{name} (node-{node})"
            self._saved[identity] = name
            self._taken.add(name)
        return self._saved[identity]
