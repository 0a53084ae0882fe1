"""TLS: real clients, records cut anywhere, client certificates, reloading, and the limits."""

import contextlib
import random
import shutil
import signal
import socket
import ssl
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest
import redis

from processes import (HOST, PATIENCE, ROOT, SERVER, VALKEY_BIN, free_ports, is_listening, run, running,
                       wait_until)

SO_TIMESTAMPNS = 35  # has the kernel tell when bytes arrived


class Identity:
    """A self-signed certificate, which is therefore its own CA."""

    def __init__(self, directory, name):
        self.cert, self.key = directory / f"{name}.crt", directory / f"{name}.key"
        run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
            "-subj", f"/CN={name}", "-addext", f"subjectAltName=IP:{HOST}", "-keyout", self.key,
            "-out", self.cert)
        self.flags = ["--tls-cert-file", self.cert, "--tls-key-file", self.key]

    def trusted(self, showing=None):
        context = ssl.create_default_context(cafile=self.cert)
        if showing:
            context.load_cert_chain(showing.cert, showing.key)
        return context


class Server:
    def __init__(self, process, port, log, identity):
        self.process, self.port, self.log, self.identity = process, port, log, identity
        self.context = identity.trusted()

    def plain(self):
        connection = socket.create_connection((HOST, self.port), PATIENCE)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection

    def secured(self, context=None):
        return (context or self.context).wrap_socket(self.plain(), server_hostname=HOST,
                                                     suppress_ragged_eofs=False)

    def client(self, **options):
        return redis.Redis(HOST, self.port, ssl=True, ssl_ca_certs=self.identity.cert, **options)

    def await_line(self, text):
        wait_until(lambda: text in self.log.read_text())

    def peak_mib(self):
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


class Records:
    """A client that decides how its encrypted bytes reach the wire."""

    def __init__(self, server, piece=1 << 20):
        self.wire, self.incoming, self.outgoing = server.plain(), ssl.MemoryBIO(), ssl.MemoryBIO()
        self.session = server.context.wrap_bio(self.incoming, self.outgoing, server_hostname=HOST)
        self.piece = piece
        self.complete(self.session.do_handshake)
        self.flush()

    def flush(self):
        while self.outgoing.pending:
            self.wire.sendall(self.outgoing.read(self.piece))

    def complete(self, step):
        while True:
            with contextlib.suppress(ssl.SSLWantReadError):
                return step()
            self.flush()
            received = self.wire.recv(1 << 16)
            if not received:
                raise ConnectionResetError
            self.incoming.write(received)

    def seal(self, *texts):
        for text in texts:
            self.session.write(text)
        return self.outgoing.read()

    def recv(self, size):
        return self.complete(lambda: self.session.read(size))


@contextlib.contextmanager
def start(identity, *flags):
    port = free_ports()
    with tempfile.NamedTemporaryFile() as log, running(SERVER, "--port", port, "--no-journal",
                                                       *identity.flags, *flags, stderr=log) as process:
        wait_until(lambda: process.poll() is not None or is_listening(port))
        yield Server(process, port, Path(log.name), identity)
        assert process.poll() is None


def expect(connection, wanted):
    got = bytearray()
    while len(got) < len(wanted) and (more := connection.recv(len(wanted) - len(got))):
        got += more
    assert got == wanted


def ask(connection, line):
    connection.sendall(line + b"\n")
    return connection.recv(1000).strip()


@pytest.fixture(scope="module")
def identity(tmp_path_factory):
    return Identity(tmp_path_factory.mktemp("tls"), "server")


@pytest.fixture(scope="module")
def server(identity):
    with start(identity) as started:
        yield started


@pytest.fixture(scope="module", autouse=True)
def stalled(identity):
    """Opened first and looked at last, so that its time limit passes during the other tests."""
    with start(identity) as own, own.plain() as connection, own.secured() as idle:
        connection.sendall(b"\x16\x03\x01")
        yield own, connection, idle


def test_valkey_cli_and_node_redis_connect(server):
    assert run(VALKEY_BIN / "valkey-cli", "-p", server.port, "--tls", "--cacert", server.identity.cert,
               "ping").stdout == "PONG\n"
    run("node", ROOT / "test/compat/node/over_tls.js", PORT=server.port, CA=server.identity.cert)


def test_redis_py_moves_values_of_any_size(server):
    values = [random.Random(size).randbytes(size) for size in (0, 16383, 16384, 16385, 131072, 5_000_000)]
    with server.client() as client:
        for index, value in enumerate(values):
            client.set(index, value)
        assert client.mget(range(len(values))) == values


@pytest.mark.parametrize("version", ["-tls1_2", "-tls1_3"])
def test_s_client_speaks_the_line_protocol(server, version):
    done = subprocess.run(["openssl", "s_client", "-quiet", version, "-connect", f"{HOST}:{server.port}"],
                          input=b"SET a b\nGET a\nQUIT\n", capture_output=True, timeout=PATIENCE, check=True)
    assert done.stdout.split() == [b"OK", b"VALUE", b"b", b"OK"]


def test_records_may_be_split_and_joined_anywhere(server):
    request, reply = b"*2\r\n$4\r\nECHO\r\n$2\r\nhi\r\n", b"$2\r\nhi\r\n"
    client = Records(server, piece=1)
    with client.wire, server.secured() as bystander:
        for cut in range(1, len(request)):
            client.wire.sendall(client.seal(request[:cut], request[cut:]))
            expect(client, reply)
        for cut in range(1, len(client_bytes := client.seal(request, request))):
            client.wire.sendall(client_bytes[:cut])
            assert ask(bystander, b"PING") == b"VALUE PONG"  # so the first part has been read alone
            client.wire.sendall(client_bytes[cut:])
            expect(client, reply * 2)
            client_bytes = client.seal(request, request)
        # The last short request makes the server expect another, and read only a part of this record.
        client.wire.sendall(client_bytes + client.seal(request * 700, *[request] * 3000))
        expect(client, reply * 3702)


def test_a_client_that_reads_late_gets_every_reply_and_a_clean_end(server):
    value = random.Random(1).randbytes(100_000)
    with server.client() as other, server.secured() as late:
        other.set("late", value)
        late.sendall(b"*2\r\n$3\r\nGET\r\n$4\r\nlate\r\n" * 200 + b"*1\r\n$4\r\nQUIT\r\n")
        wait_until(lambda: any(int(one["omem"]) > 0 for one in other.client_list()))
        expect(late, b"$100000\r\n%b\r\n" % value * 200 + b"+OK\r\n")
        assert late.recv(1) == b""


@pytest.mark.parametrize("says_goodbye", [False, True])
def test_a_blocked_client_that_leaves_takes_no_element(server, says_goodbye):
    blocked = Records(server)
    with server.client() as other, blocked.wire:
        blocked.wire.sendall(blocked.seal(b"*3\r\n$5\r\nBLPOP\r\n$4\r\njobs\r\n$1\r\n0\r\n"))
        wait_until(lambda: other.info()["blocked_clients"] == 1)
        if says_goodbye:
            blocked.complete(blocked.session.unwrap)
        else:
            blocked.wire.close()
        wait_until(lambda: other.info()["blocked_clients"] == 0)
        other.rpush("jobs", "one")
        assert other.lpop("jobs") == b"one"


def test_plain_text_is_closed_on_the_port_and_served_on_the_unix_socket(identity, tmp_path):
    with start(identity, "--unixsocket", tmp_path / "socket") as server:
        for _ in range(20):
            with server.plain() as connection:
                assert ask(connection, b"a") == b""
        assert server.log.read_text().count("something other than TLS") == 1
        with redis.Redis(unix_socket_path=str(tmp_path / "socket")) as client:
            assert client.ping()


def test_a_client_certificate_stands_in_for_a_password(identity, tmp_path):
    known, stranger = Identity(tmp_path, "known"), Identity(tmp_path, "stranger")
    with start(identity, "--tls-ca-cert-file", known.cert, "--bind", "0.0.0.0") as server:
        with server.secured(identity.trusted(known)) as connection:
            assert ask(connection, b"PING") == b"VALUE PONG"
        for showing in (None, stranger):
            with pytest.raises(OSError), server.secured(identity.trusted(showing)) as connection:
                ask(connection, b"PING")
        server.await_line("did not return a certificate")


def test_sighup_takes_new_secrets_and_keeps_the_old_if_they_are_unusable(tmp_path):
    own, renewed, first, second = (Identity(tmp_path, name) for name in ("own", "renewed", "first", "second"))
    password, authority = tmp_path / "password", shutil.copy(first.cert, tmp_path / "ca")
    password.write_text("old\n")
    with (start(own, "--password-file", password, "--tls-ca-cert-file", authority) as server,
          server.secured(own.trusted(first)) as early):
        assert ask(early, b"GET a").startswith(b"ERROR")
        assert ask(early, b"AUTH old") == b"OK"

        password.write_text("")
        shutil.copy(renewed.cert, own.cert)  # without its key
        server.process.send_signal(signal.SIGHUP)
        server.await_line("keeping the old certificates: cannot use the key")
        server.await_line("keeping the old password")
        with server.secured(early.context) as connection:
            assert ask(connection, b"AUTH old") == b"OK"

        password.write_text("new\n")
        shutil.copy(renewed.key, own.key)
        shutil.copy(second.cert, authority)
        server.process.send_signal(signal.SIGHUP)
        server.await_line("reread the certificates")
        with server.secured(renewed.trusted(second)) as connection:
            assert ask(connection, b"AUTH old") != b"OK"
            assert ask(connection, b"AUTH new") == b"OK"
        assert ask(early, b"GET a") == b"NOT_FOUND"


def test_unusable_flags_stop_the_start(identity):
    for flags, cause in [(identity.flags[:2], "must be given together"),
                         (["--tls-ca-cert-file", identity.cert], "needs --tls-cert-file"),
                         ([*identity.flags, "--tls-ca-cert-file", "missing"], "missing: No such file")]:
        assert cause in run(SERVER, "--port", 0, "--no-journal", *flags, check=False).stdout


def test_a_replica_follows_only_a_primary_that_it_trusts(identity, tmp_path):
    with start(identity, "--tls-ca-cert-file", identity.cert) as primary:
        following = ["--replicaof", f"{HOST}:{primary.port}"]
        with start(Identity(tmp_path, "stranger"), *following) as stranger:
            stranger.await_line("certificate")
        shown = {"ssl_certfile": identity.cert, "ssl_keyfile": identity.key}
        with start(identity, "--tls-ca-cert-file", identity.cert, *following) as replica:
            writer = primary.client(**shown)
            writer.set("large", "v" * 3_000_000)
            assert writer.wait(1, 0) == 1
            assert replica.client(**shown).strlen("large") == 3_000_000


def client_hello(identity):
    hello = ssl.MemoryBIO()
    with pytest.raises(ssl.SSLWantReadError):
        identity.trusted().wrap_bio(ssl.MemoryBIO(), hello, server_hostname=HOST).do_handshake()
    return hello.read()


def test_handshakes_that_never_end_queue_and_evict_nothing(identity):
    with start(identity, "--maxmemory", "32mb", "--evict") as server, server.client() as client:
        client.mset({key: "v" * 10_000 for key in range(500)})
        with contextlib.ExitStack() as stack:
            hello = client_hello(identity)
            for _ in range(800):
                stack.enter_context(server.plain()).sendall(hello)
            for _ in range(1000):
                assert client.set("small", 1)
            assert client.dbsize() == 501
        with server.client() as newcomer:
            assert newcomer.ping()


def test_a_burst_of_handshakes_does_not_go_before_a_connected_client(identity):
    hello = client_hello(identity)
    with start(identity) as server, contextlib.ExitStack() as stack:
        burst = [stack.enter_context(server.plain()) for _ in range(200)]
        connected = Records(server)
        watched = [stack.enter_context(connected.wire), burst[20]]
        for connection in watched:
            connection.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        connected.wire.sendall(connected.seal(b"GET a\n"))
        assert connected.recv(100).strip() == b"NOT_FOUND"
        server.process.send_signal(signal.SIGSTOP)
        try:
            for connection in burst:
                connection.sendall(hello)
            connected.wire.sendall(connected.seal(b"GET a\n"))
        finally:
            server.process.send_signal(signal.SIGCONT)
        reply, handshake = (struct.unpack("ll", one.recvmsg(1, 100)[1][0][2]) for one in watched)
        assert reply < handshake


def test_sessions_and_parts_of_records_stay_within_the_memory_limit(identity):
    with start(identity, "--maxmemory", "16mb") as server, contextlib.ExitStack() as stack:
        clients = []
        with pytest.raises(ConnectionResetError):
            while len(clients) < 900:
                clients.append(Records(server))
                stack.enter_context(clients[-1].wire)
        assert len(clients) > 100
        server.await_line("memory is short")
        records = [client.seal(b"GET " + b"k" * 15000 + b"\n") for client in clients]
        for client, record in zip(clients, records):
            client.wire.sendall(record[:-1])
        for client, record in zip(clients, records):
            client.wire.sendall(record[-1:])
            assert client.recv(100).strip() == b"NOT_FOUND"
        assert server.peak_mib() <= 16


@pytest.mark.parametrize("flags, newcomers", [([], 5), (["--evict"], 100)])
def test_a_full_store_still_takes_connections(identity, flags, newcomers):
    with start(identity, "--maxmemory", "16mb", *flags) as server, contextlib.ExitStack() as stack:
        filling = stack.enter_context(server.client()).pipeline(transaction=False)
        for batch in range(10):
            for key in range(100):
                filling.set(f"{batch}:{key}", "v" * 8000)
            filling.execute(raise_on_error=False)
        for _ in range(newcomers):
            assert ask(stack.enter_context(server.secured()), b"GET a") == b"NOT_FOUND"
        assert server.peak_mib() <= 16


def test_a_stalled_handshake_is_closed_and_an_idle_session_is_not(stalled):
    server, connection, idle = stalled
    assert connection.recv(1) == b""
    server.await_line("the handshake took too long")
    assert ask(idle, b"PING") == b"VALUE PONG"
