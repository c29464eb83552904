"""The loads, and what each measures."""

import re
import shutil
import subprocess
import time

from rig import BENCH, Proxy, Site

Figures = dict[str, float]
CONNECTIONS = 32
FORM = ["-m", "POST", "-T", "application/x-www-form-urlencoded", "-D", "form"]
LOADS = {
    "reads": ["/1k"],
    "writes": [*FORM, "/articles/1/save"],
    "HTTP/2 reads": ["-h2", "/1k"],
    "HTTP/2 writes": ["-h2", *FORM, "/articles/1/save"],
    "one client": ["-c", "1", "/1k"],
    "new connections": ["-disable-keepalive", "/1k"],
}


def requests(load: str, site: Site, proxy: Proxy | None, length: int | list[str]) -> Figures:
    """`length` is seconds, or hey's own flags."""
    *flags, path = LOADS[load]
    until = ["-z", f"{length}s"] if isinstance(length, int) else length
    command = ["hey", *until, "-c", str(CONNECTIONS), *flags]
    before = proxy.cpu_seconds() if proxy else 0
    through = ["-x", proxy.url] if proxy else []
    # hey asks TLS for its `Host`, in which rustls takes no port. Squid dials the port in `Host`.
    host = [] if proxy and proxy.name == "squid" else ["-host", "localhost"]
    target = [*host, (site.http2 if "-h2" in flags else site.http1) + path]
    report = subprocess.check_output([*command, *through, *target], cwd=site.folder, text=True)
    statuses = dict(re.findall(r"\[(\d+)\]\s+(\d+) responses", report))
    if list(statuses) != ["200"] or "Error distribution" in report:
        raise SystemExit(f"not every answer was a 200:\n{report}")

    def figure(label: str) -> float:
        return float(re.findall(rf"{label}\s+([\d.]+)", report)[0])

    count = int(statuses["200"])
    figures = {
        "count": count,
        "per second": figure("Requests/sec:"),
        "p50 ms": figure("50% in") * 1000,
        # hey gives no 99th percentile of fewer than a hundred.
        "p99 ms": figure("99% in" if "99% in" in report else "Slowest:") * 1000,
    }
    if proxy:
        figures["CPU µs"] = (proxy.cpu_seconds() - before) / count * 1e6
        figures["peak MiB"] = proxy.mebibytes()
    return figures


def download(site: Site, proxy: Proxy | None) -> Figures:
    command = ["curl", "-fsSk", "--http1.1", "-o", "/dev/null", "-w", "%{size_download}"]
    through = ["--noproxy", "", "--proxy", proxy.url if proxy else ""]
    began = time.monotonic()
    size = int(subprocess.check_output([*command, *through, site.http1 + "/1g"]))
    if size != 1 << 30:
        raise SystemExit(f"the download ended after {size} bytes")
    speed = {"MiB a second": 1024 / (time.monotonic() - began)}
    return speed | ({"peak MiB": proxy.mebibytes()} if proxy else {})


def page(site: Site, proxy: Proxy | None) -> Figures:
    command = ["node", str(BENCH / "page.mjs"), shutil.which("chromium") or "chromium"]
    through = [proxy.url] if proxy else []
    return {"ms": float(subprocess.check_output([*command, site.http2 + "/page.html", *through]))}
