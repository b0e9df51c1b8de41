import socket
import subprocess
import time

import pytest
from eth_account import Account
from eth_tester import EthereumTester
from ledger_support import url as url
from web3 import EthereumTesterProvider, HTTPProvider, Web3

from fairdue.ledger.chain import Chain
from fairdue.ledger.contract import Contract


class Network:
    """A chain with five funded keys and the contract on it."""

    def __init__(self, web3, node=None):
        self.web3, self.url = web3, node
        self.keys = [Account.from_key(bytes([n]) * 32) for n in range(1, 6)]
        for key in self.keys:
            funding = {"from": web3.eth.accounts[0], "to": key.address, "value": 10**21}
            web3.eth.wait_for_transaction_receipt(web3.eth.send_transaction(funding))
        self.chains = [Chain(node or web3, key) for key in self.keys]
        self.address = Contract.deploy(self.chains[0]).address
        self.contracts = [Contract(chain, self.address) for chain in self.chains]

    def balance(self, address):
        return self.web3.eth.get_balance(address)

    def wait(self, seconds):
        if self.url:
            self.web3.provider.make_request("evm_increaseTime", [seconds])
            self.web3.provider.make_request("evm_mine", [])
        else:
            self.web3.testing.timeTravel(self.chains[0].time() + seconds)


@pytest.fixture(scope="session")
def in_process():
    return Network(Web3(EthereumTesterProvider(EthereumTester())))


@pytest.fixture(scope="session")
def anvil():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # Shanghai is older than Vyper's default target, on which withdrawals would fail.
    command = f"anvil --host 127.0.0.1 --port {port} --hardfork shanghai --silent"
    with subprocess.Popen(command.split()) as node:
        try:
            address = f"http://127.0.0.1:{port}"
            web3 = Web3(HTTPProvider(address))
            while node.poll() is None and not web3.is_connected():
                time.sleep(0.05)
            yield Network(web3, address)
        finally:
            node.kill()


@pytest.fixture(params=["in_process", pytest.param("anvil", marks=pytest.mark.anvil)])
def network(request):
    return request.getfixturevalue(request.param)
