"""A TCP relay on loopback that cuts connections at seeded moments, in either direction."""

import random
import select
import socket
import threading
from contextlib import suppress


class FlakyLink:
    def __init__(self, port, seed):
        self.cut_chance = 0
        self.cuts = 0
        self._target, self._rng = port, random.Random(seed)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=[self._listener.accept()[0]], daemon=True).start()

    def _relay(self, client):
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", self._target)) as server:
            other = {client: server, server: client}
            for end in other:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (source := select.select(list(other), [], [])[0][0]).recv(65536):
                if self._rng.random() < self.cut_chance:
                    self.cuts += 1
                    return
                other[source].sendall(data)
