import socket
import sys

import psutil
import pytest


@pytest.fixture
def alone(tmp_path, monkeypatch):
    """An empty folder, and no connection to a server that the example did not start."""
    connect, resolve = socket.socket.connect, socket.getaddrinfo

    def only_our_own(sock, address):
        sockets = psutil.Process().net_connections("tcp4")
        ours = [tuple(found.laddr) for found in sockets if found.status == "LISTEN"]
        assert address[:2] in ours, f"the example connects to {address}"
        return connect(sock, address)

    def only_loopback(host, *rest, **options):
        assert host in ("127.0.0.1", "localhost"), f"the example looks up {host}"
        return resolve(host, *rest, **options)

    monkeypatch.setattr(socket.socket, "connect", only_our_own)
    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)
