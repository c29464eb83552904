"""An nginx site on loopback, and the proxies that are measured in front of it."""

import os
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from string import Template

BENCH = Path(__file__).resolve().parent
RELEASE = Path(os.environ.get("CARGO_TARGET_DIR", BENCH.parent / "target")) / "release"
WRITEGATE = RELEASE / "writegate"


@dataclass
class Site:
    folder: Path
    http1: str
    http2: str


@dataclass
class Proxy:
    name: str
    url: str
    pid: int

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def mebibytes(self, key: str = "VmHWM") -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split(f"{key}:")[1].split()[0]) / 1024

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.pid}/fd"))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def connections_accepted() -> int:
    """By the whole machine, since it started."""
    lines = Path("/proc/net/snmp").read_text().splitlines()
    names, values = (line.split() for line in lines if line.startswith("Tcp:"))
    return int(values[names.index("PassiveOpens")])


@contextmanager
def listening(command: list[str], port: int, folder: Path) -> Iterator[int]:
    log = folder / f"{port}.log"
    env = os.environ | {"WRITEGATE_STATE": "state", "WRITEGATE_STORE": ""}
    with log.open("w") as output:
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 60
        while True:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            if process.poll() is not None or time.monotonic() > deadline:
                raise SystemExit(f"{command[0]} did not start:\n{log.read_text()}")
            time.sleep(0.005)
        yield process.pid
    finally:
        process.terminate()
        process.wait(30)


def configure(name: str, folder: Path, **values: object) -> str:
    text = Template((BENCH / name).read_text()).safe_substitute(values, folder=folder)
    (folder / name).write_text(text)
    return str(folder / name)


def make_certificates(folder: Path) -> None:
    new = "openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    for rest in (
        "-subj /CN=bench -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign",
        "-subj /CN=localhost -keyout site.key -out site.pem -CA ca.pem -CAkey ca.key"
        " -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run(f"{new} {rest}".split(), cwd=folder, check=True, capture_output=True)


@contextmanager
def site(folder: Path, log: str = "off") -> Iterator[Site]:
    make_certificates(folder)
    www = folder / "www"
    www.mkdir()
    (www / "1k").write_bytes(b"x" * 1024)
    with (www / "1g").open("wb") as download:
        download.truncate(1 << 30)
    for number in range(100):
        (www / f"{number}.css").write_text(f".c{number} {{ color: red }}".ljust(10240))
    links = (f'<link rel="stylesheet" href="{number}.css">' for number in range(100))
    (www / "page.html").write_text("<!doctype html>" + "".join(links) + "<p>Loaded")
    (folder / "form").write_text("id=1&title=Notes&body=".ljust(1024, "x"))
    (folder / "hosts").write_text("127.0.0.1 localhost\n")
    # Squid drops root, and must still read its key, which is made for this one measurement.
    folder.chmod(0o755)
    (folder / "ca.key").chmod(0o644)
    http1, http2 = free_port(), free_port()
    (folder / "http2").write_text(f"127.0.0.1:{http2}")
    config = configure("nginx.conf", folder, http1=http1, http2=http2, log=log, kibibyte="x" * 1024)
    with listening(
        ["/usr/sbin/nginx", "-p", str(folder), "-e", "stderr", "-c", config], http1, folder
    ):
        yield Site(folder, f"https://localhost:{http1}", f"https://localhost:{http2}")


@contextmanager
def proxy(
    name: str, folder: Path, flags: Sequence[str] = (), under: Sequence[str] = ()
) -> Iterator[Proxy]:
    port = free_port()
    # hey's HTTP/2 requests name no port, and hudsucker dials what a request names.
    http2 = (folder / "http2").read_text()
    commands = {
        "hudsucker": f"{RELEASE}/stock-hudsucker {port} ca.pem ca.key ca.pem {http2}",
        "squid": f"/usr/sbin/squid -N -f {configure('squid.conf', folder, port=port)}",
        "mitmproxy": f"mitmdump -q --listen-host 127.0.0.1 -p {port} --set confdir=mitm"
        " --set ssl_verify_upstream_trusted_ca=ca.pem --set stream_large_bodies=1m",
        "writegate": f"{WRITEGATE} serve --listen 127.0.0.1:{port}"
        " --admin 127.0.0.1:0 --only-host localhost --upstream-ca ca.pem",
    }
    with listening([*under, *commands[name].split(), *flags], port, folder) as pid:
        yield Proxy(name, f"http://127.0.0.1:{port}", pid)
