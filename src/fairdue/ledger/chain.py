"""A connection to an Ethereum chain, and the key that signs for it."""

import getpass
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from fairdue.errors import InputError, needs_extra
from fairdue.money import Currency

with needs_extra("chain"):
    from eth_account import Account
    from eth_account.signers.local import LocalAccount
    from eth_tester.exceptions import TransactionFailed
    from requests import RequestException
    from web3 import HTTPProvider, Web3
    from web3.exceptions import ContractLogicError, TimeExhausted, Web3Exception
    from web3.middleware import ExtraDataToPOAMiddleware

# Development chains (Anvil, Geth, eth-tester) make a block only when they have a transaction.
_LOCAL_CHAINS = {31337, 1337, 131277322940537}
_PUBLIC_CONFIRMATIONS = 12


def load_key(keystore: Path | None = None) -> LocalAccount:
    """The key in a keystore file, or else in FAIRDUE_PRIVATE_KEY. No message repeats either."""
    if keystore is None:
        try:
            return Account.from_key(os.environ["FAIRDUE_PRIVATE_KEY"].strip())
        except KeyError:
            raise InputError(
                "No key to sign with. Give --keystore FILE, or set FAIRDUE_PRIVATE_KEY."
            ) from None
        except Exception:  # each layer of the library raises a type of its own
            raise InputError("FAIRDUE_PRIVATE_KEY must be 64 hexadecimal digits.") from None
    try:
        encrypted = json.loads(keystore.read_bytes())
    except (OSError, ValueError):
        raise InputError("--keystore must name a readable JSON keystore file.") from None
    password = os.environ.get("FAIRDUE_KEYSTORE_PASSWORD")
    if password is None and not sys.stdin.isatty():
        raise InputError("Set FAIRDUE_KEYSTORE_PASSWORD to open the keystore.")
    try:
        return Account.from_key(
            Account.decrypt(encrypted, getpass.getpass() if password is None else password)
        )
    except (ValueError, KeyError, TypeError, AttributeError, NotImplementedError):
        raise InputError(f"The password is wrong, or {keystore} is not a keystore.") from None


def check_address(text: str, whose: str) -> Any:
    """An address in its checksummed form. One in mixed case must already match its checksum."""
    digits = text.strip().removeprefix("0x")
    try:
        address = Web3.to_checksum_address(f"0x{digits}")
    except ValueError:
        # Not repeated, in case a private key was pasted in its place.
        raise InputError(f"The address of {whose} must be 0x and 40 hexadecimal digits.") from None
    if digits not in (digits.lower(), digits.upper(), address[2:]):
        raise InputError(f"The address of {whose}, {text}, fails its checksum. Copy it again.")
    if not int(digits, 16):
        raise InputError(f"The address of {whose} is zero, which nobody can spend from.")
    return address


class Chain:
    """Reads a chain and, given a key, sends transactions. `node` is a URL or a `Web3`."""

    def __init__(
        self,
        node: str | Web3,
        key: LocalAccount | None = None,
        *,
        confirmations: int | None = None,
        timeout: float = 600,
    ) -> None:
        if isinstance(node, str):
            if urlsplit(node).scheme not in ("http", "https"):
                raise InputError("The node's address must start with http:// or https://.")
            node = Web3(HTTPProvider(node))
            node.middleware_onion.inject(ExtraDataToPOAMiddleware, layer=0)
        if confirmations is not None and confirmations < 1:
            raise InputError("Confirmations must be 1 or more.")
        node.provider.global_ccip_read_enabled = False  # a contract must not make us fetch URLs
        self.eth, self._key, self.timeout = node.eth, key, timeout
        with self.plain_errors():
            self.id = self.eth.chain_id
        self.confirmations = confirmations or (
            1 if self.id in _LOCAL_CHAINS else _PUBLIC_CONFIRMATIONS
        )

    @property
    def key(self) -> LocalAccount:
        if self._key is None:
            raise InputError("This needs a key to sign with. Pass load_key() to Chain.")
        return self._key

    @property
    def address(self) -> Any:
        return self.key.address

    def check_funds(self, needed: int) -> None:
        with self.plain_errors():
            funds = self.eth.get_balance(self.address)
        if funds <= needed:
            ether = Currency.of("ETH").format
            raise InputError(
                f"{self.address} has {ether(funds)} ETH and needs {ether(needed)} plus gas. "
                "Fund it and run this again."
            )

    def time(self) -> int:
        """The chain's clock. The latest block of an idle private chain can be days old."""
        with self.plain_errors():
            return self.eth.get_block("pending")["timestamp"]

    def send(self, call: Any, value: int = 0) -> Any:
        """Sign and send a contract call, and give its receipt once it has succeeded."""
        self.check_funds(value)
        with self.plain_errors():
            nonce = self.eth.get_transaction_count(self.address, "pending")
            transaction = call.build_transaction(
                {"from": self.address, "value": value, "nonce": nonce, "chainId": self.id}
            )
            signed = self.key.sign_transaction(transaction)
            sent = self.eth.send_raw_transaction(signed.raw_transaction)
            receipt = self.eth.wait_for_transaction_receipt(sent, self.timeout)
        if receipt["status"] != 1:
            raise InputError(f"Transaction {sent.to_0x_hex()} failed, and moved nothing but gas.")
        return receipt

    @contextmanager
    def plain_errors(self) -> Iterator[None]:
        try:
            yield
        except (ContractLogicError, TransactionFailed) as error:
            reason = str(error.args[0]).removeprefix("execution reverted").strip(": ")
            raise InputError(f"The contract refused: {reason or 'no reason given'}.") from None
        except TimeExhausted:
            raise InputError(
                "The transaction was sent but is not yet in a block. It may still be."
            ) from None
        except (RequestException, json.JSONDecodeError) as error:
            # A node's URL often holds an API key, and the library's message holds the URL.
            raise InputError(f"The node did not answer ({type(error).__name__}).") from None
        except Web3Exception as error:
            raise InputError(f"The node refused: {error}") from None
