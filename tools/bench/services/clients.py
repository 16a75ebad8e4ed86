# SPDX-License-Identifier: MIT
"""As much of each server's protocol as its load needs."""
import hashlib
import socket
import struct
from dataclasses import dataclass
from pathlib import Path

REPLY_SECONDS = 300


class Failure(Exception):
    """A service did not do what it should."""


@dataclass(frozen=True)
class Endpoint:
    directory: Path
    port: int
    password: str


class Connection:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.peer = self.connect()
        self.stream = self.peer.makefile("rb")
        self.log_in()

    def connect(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self.endpoint.port),
                                        REPLY_SECONDS)

    def log_in(self) -> None:
        pass

    def close(self) -> None:
        self.stream.close()
        self.peer.close()

    def send(self, data: bytes) -> None:
        self.peer.sendall(data)

    def receive(self, size: int) -> bytes:
        data = self.stream.read(size)
        if len(data) < size:
            raise Failure("the server closed a connection")
        return data


class Http(Connection):
    def get(self, rows: int) -> bytes:
        self.send(b"GET /%d HTTP/1.0\r\n\r\n" % rows)
        return self.stream.read().partition(b"\r\n\r\n")[2]


class FastCgi(Connection):
    BEGIN, END, PARAMS, STDIN, STDOUT = 1, 3, 4, 5, 6
    RESPONDER = struct.pack(">H6x", 1)
    HEADER = struct.Struct(">BBHHBx")

    def connect(self) -> socket.socket:
        """FastCGI has no password, so a port would let any user run code."""
        peer = socket.socket(socket.AF_UNIX)
        peer.settimeout(REPLY_SECONDS)
        peer.connect(str(self.endpoint.directory / "socket"))
        return peer

    def get(self, rows: int) -> bytes:
        names = {b"REQUEST_METHOD": b"GET", b"QUERY_STRING": b"rows=%d" % rows,
                 b"SCRIPT_FILENAME": bytes(self.endpoint.directory / "app.php")}
        params = b"".join(struct.pack(">BI", len(name), len(value) | 1 << 31) +
                          name + value for name, value in names.items())
        records = ((self.BEGIN, self.RESPONDER), (self.PARAMS, params),
                   (self.PARAMS, b""), (self.STDIN, b""))
        self.send(b"".join(self.HEADER.pack(1, kind, 1, len(body), 0) + body
                           for kind, body in records))
        output, kind = bytearray(), self.BEGIN
        while kind != self.END:
            _, kind, _, size, padding = self.HEADER.unpack(self.receive(8))
            body = self.receive(size + padding)[:size]
            if kind == self.STDOUT:
                output += body
        return bytes(output).partition(b"\r\n\r\n")[2]


class Postgres(Connection):
    VERSION = struct.pack(">HH", 3, 0)

    def log_in(self) -> None:
        self.tell(b"", self.VERSION + b"user\0bench\0database\0postgres\0\0")
        self.hear()
        self.tell(b"p", self.endpoint.password.encode() + b"\0")
        self.last_value()

    def tell(self, kind: bytes, body: bytes) -> None:
        self.send(kind + struct.pack(">I", len(body) + 4) + body)

    def hear(self) -> tuple[bytes, bytes]:
        kind, size = struct.unpack(">cI", self.receive(5))
        body = self.receive(size - 4)
        if kind == b"E":
            raise Failure(body.replace(b"\0", b" ").decode())
        return kind, body

    def last_value(self) -> bytes:
        value = b""
        while (message := self.hear())[0] != b"Z":
            if message[0] == b"D":
                value = message[1][6:]
        return value

    def query(self, sql: str) -> bytes:
        """Returns the result, which has one row and one column."""
        self.tell(b"Q", sql.encode() + b"\0")
        return self.last_value()


class MariaDb(Connection):
    PROTOCOL_41, SECURE_CONNECTION, LATIN1 = 0x200, 0x8000, 8
    QUERY, ERROR = b"\x03", b"\xff"

    def log_in(self) -> None:
        greeting = self.hear().partition(b"\0")[2]
        salt = greeting[4:12] + greeting[31:43]
        secret = hashlib.sha1(self.endpoint.password.encode()).digest()
        mask = hashlib.sha1(salt + hashlib.sha1(secret).digest()).digest()
        proof = bytes(a ^ b for a, b in zip(secret, mask))
        flags = self.PROTOCOL_41 | self.SECURE_CONNECTION
        self.tell(1, struct.pack("<IIB23x6s21p", flags, 1 << 24, self.LATIN1,
                                 b"bench", proof))
        self.hear()

    def tell(self, sequence: int, body: bytes) -> None:
        self.send(struct.pack("<I", len(body) | sequence << 24) + body)

    def hear(self) -> bytes:
        body = self.receive(int.from_bytes(self.receive(4)[:3], "little"))
        if body.startswith(self.ERROR):
            raise Failure(body[3:].decode())
        return body

    def query(self, sql: str) -> bytes:
        """Returns the result, which has one row and one short column."""
        self.tell(0, self.QUERY + sql.encode())
        _count, _column, _end, row, _end = (self.hear() for _ in range(5))
        return row[1:]


class Redis(Connection):
    def log_in(self) -> None:
        self.call(b"AUTH", self.endpoint.password.encode())

    def call(self, *words: bytes) -> bytes:
        self.send(b"*%d\r\n" % len(words) + b"".join(
            b"$%d\r\n%b\r\n" % (len(word), word) for word in words))
        line = self.stream.readline().rstrip()
        if line[:1] not in (b"+", b":", b"$") or line == b"$-1":
            raise Failure(f"{words[0]!r} got {line!r}")
        if line.startswith(b"$"):
            return self.receive(int(line[1:]) + 2)[:-2]
        return line[1:]
