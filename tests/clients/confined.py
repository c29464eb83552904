"""Checks made from inside `writegate run --confine`. The first argument names one."""

import fcntl
import os
import pty
import signal
import socket
import sys
import termios
import threading
import time
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


def fails(action, *arguments):
    try:
        action(*arguments)
    except OSError:
        return
    sys.exit(f"{action.__name__}{arguments} succeeded")


def network(resolver_port):
    # A kernel with tunnel modules gives every namespace their idle devices, which have no route.
    assert "lo" in [name for _, name in socket.if_nameindex()]
    assert Path("/proc/net/route").read_text().splitlines()[1:] == []
    routes = Path("/proc/net/ipv6_route")
    if routes.exists():
        assert all(line.split()[-1] == "lo" for line in routes.read_text().splitlines())

    with socket.socket(type=socket.SOCK_DGRAM) as query:
        query.settimeout(5)
        query.connect(("127.0.0.1", int(resolver_port)))
        query.send(b"\0\1\1\0\0\1\0\0\0\0\0\0\4site\4test\0\0\1\0\1")
        fails(query.recv, 512)
    fails(socket.socket, socket.AF_VSOCK)

    with socket.create_server(("127.0.0.1", 0)) as own:
        socket.create_connection(own.getsockname()).close()


class NoContent(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(204)
        self.end_headers()


def shadow(used, unused):
    """Listens where two of the host's sites do, and prints each status that the gate gives."""
    gate = os.environ["WRITEGATE_PROXY"].removeprefix("http://")

    def get(site):
        connection = HTTPConnection(gate)
        connection.request("GET", f"http://{site}/")
        print(connection.getresponse().status)
        connection.close()

    for site in [used, unused]:
        if site == used:
            get(site)
        host, port = site.split(":")
        with HTTPServer((host, int(port)), NoContent) as server:
            threading.Thread(target=server.serve_forever).start()
            get(site)
            server.shutdown()
    get(unused)
    get(gate)


def connect(address):
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(address)


def send_from_pair(address):
    socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b"x", address)


def sockets(abstract_name):
    for address in ["early.sock", "late.sock", "\0" + abstract_name]:
        fails(connect, address)
    fails(send_from_pair, "datagram.sock")
    socket.socketpair()
    try:
        own = socket.socket(socket.AF_UNIX)
    except PermissionError:
        return
    own.bind("own.sock")
    own.listen()
    connect("own.sock")
    print("own socket works")


def terminal():
    os.ttyname(0)
    with open("/dev/tty") as tty:
        fails(fcntl.ioctl, tty, termios.TIOCSTI, b"x")
    os.openpty()
    caught = []
    signal.signal(signal.SIGINT, lambda *_: caught.append(1))
    print("press it", flush=True)
    while not caught:
        time.sleep(0.01)
    time.sleep(0.5)
    print(f"interrupted {len(caught)} time")


def on_terminal(*command):
    """Runs outside: gives the command a terminal, and presses Ctrl-C when asked to."""

    def read(terminal):
        shown = os.read(terminal, 4096)
        if b"press it" in shown:
            os.write(terminal, b"\3")
        return shown

    sys.exit(os.waitstatus_to_exitcode(pty.spawn(command, read)))


globals()[sys.argv[1]](*sys.argv[2:])
