"""A real SuperLink and SuperNodes on loopback, with TLS and node authentication."""

import datetime
import ipaddress
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives import serialization as keys
from cryptography.hazmat.primitives.asymmetric import ec

from fairdue.ledger import Ledger

PATIENCE = 300  # seconds; only a failure waits this long


def free_ports(count):
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def write_key(path, form):
    key = ec.generate_private_key(ec.SECP384R1())
    path.write_bytes(key.private_bytes(keys.Encoding.PEM, form, keys.NoEncryption()))
    public = key.public_key().public_bytes(keys.Encoding.OpenSSH, keys.PublicFormat.OpenSSH)
    path.with_suffix(".pub").write_bytes(public)
    return key


def write_certificate(folder):
    key = write_key(folder / "tls.key", keys.PrivateFormat.PKCS8)
    name, now = x509.Name.from_rfc4514_string("CN=test"), datetime.datetime.now(datetime.UTC)
    day, loopback = datetime.timedelta(1), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([loopback]), critical=False)
        .sign(key, hashes.SHA256())
    )
    (folder / "tls.crt").write_bytes(certificate.public_bytes(keys.Encoding.PEM))


@contextmanager
def federation(folder, nodes):
    """Start a node for each name and configuration. Yields a function that runs `flwr`."""
    port, *node_ports = free_ports(1 + len(nodes))
    write_certificate(folder)
    (folder / "config.toml").write_text(
        f'[superlink]\ndefault = "lab"\n[superlink.lab]\naddress = "127.0.0.1:{port}"\n'
        f'root-certificates = "{folder}/tls.crt"\n'
    )
    environment = os.environ | {
        "FLWR_HOME": str(folder),
        "FLWR_TELEMETRY_ENABLED": "0",
        "FLWR_DISABLE_UPDATE_CHECK": "1",
        "NO_PROXY": "127.0.0.1",
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    place = {"cwd": folder, "env": environment, "stderr": subprocess.STDOUT}

    def flwr(*words):
        done = subprocess.run(
            ["flwr", *map(str, words)], stdout=subprocess.PIPE, text=True, timeout=PATIENCE, **place
        )
        assert done.returncode == 0, done.stdout
        return done.stdout

    def stop(process):
        process.terminate()  # so that it ends its executor, which may be in a group of its own
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    with ExitStack() as stack:

        def start(name, command, *more):
            with open(folder / f"{name}.log", "w") as log:
                words = [*command.split(), "--host", "127.0.0.1", *map(str, more)]
                process = subprocess.Popen(words, stdout=log, start_new_session=True, **place)
            stack.callback(stop, process)
            return process

        link = start(
            "link",
            f"flower-superlink --port {port} --disable-runtime-dependency-installation "
            "--enable-supernode-auth",
            *("--ssl-certfile", folder / "tls.crt", "--ssl-ca-certfile", folder / "tls.crt"),
            *("--ssl-keyfile", folder / "tls.key"),
        )
        deadline = time.monotonic() + PATIENCE
        while not is_listening(port):
            assert link.poll() is None, (folder / "link.log").read_text()
            assert time.monotonic() < deadline
            time.sleep(0.2)
        for (name, config), node_port in zip(nodes.items(), node_ports, strict=True):
            write_key(folder / f"{name}.key", keys.PrivateFormat.OpenSSH)
            flwr("supernode", "register", f"{name}.pub", "lab", "--name", name)
            start(
                name,
                f"flower-supernode --superlink 127.0.0.1:{port} --port {node_port} "
                f"--root-certificates tls.crt --auth-supernode-private-key {name}.key",
                *("--node-config", config),
            )
        yield flwr


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.deployment
def test_a_real_federation_is_paid(tmp_path):
    nodes = {
        "north": "goal=8.0 samples=100",
        "south": "goal=4.0 samples=200",
        "rider": 'samples=100 name="north"',
        "misshapen": "goal=9.0 samples=100 size=5",
    }
    out = tmp_path / "out"
    with federation(tmp_path, nodes) as flwr:
        app = Path(__file__).with_name("app")
        log = flwr("run", app, "lab", "--stream", "--run-config", f'out="{out}"')
    assert (out / "report.html").exists(), log  # flwr exits with 0 even if the app crashes

    # The model goes from 0 to 2 to 3.25. North adds 1 and then 0.75; south, 1 and then 0.5.
    with Ledger(out / "ledger.db") as ledger:
        owed = {name: balance.payable for name, balance in ledger.balances().items()}
    assert owed == {"north": 35_000, "south": 30_000}
    assert "misshapen, in rounds 1, 2: its update was left out" in (out / "report.html").read_text()
