"""The time to start, the time to classify among 100 rules and 10,000, and an entry's size."""

import json
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import load
import rig

REQUESTS = 200_000


def start_milliseconds(folder: Path) -> float:
    began = time.monotonic()
    command: list[str | Path] = [
        rig.WRITEGATE,
        "--state",
        folder,
        "serve",
        "--listen",
        "127.0.0.1:0",
        "--admin",
        "127.0.0.1:0",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as gate:
        assert gate.stderr and b"is running" in gate.stderr.readline()
        elapsed = time.monotonic() - began
        gate.terminate()
    return elapsed * 1000


def cpu_seconds(rules: Path, requests: str) -> float:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    command: list[str | Path] = [rig.WRITEGATE, "rules", "classify", "--rules", rules]
    output = subprocess.run(command, input=requests, text=True, capture_output=True, check=True)
    assert output.stdout.count('"tier":"write"') == requests.count("\n")
    return used() - before


def classify_microseconds(folder: Path, count: int) -> float:
    rules = folder / f"{count}.toml"
    rule = (
        '[[rule]]\nid = "r{0}"\ntier = "write"\nhosts = "*.site{1}.test"\n'
        'methods = "POST"\npaths = "/api/kind{0}/*/save"\n'
    )
    rules.write_text("".join(rule.format(number, number % 50) for number in range(count)))
    urls = (f"https://www.site{n % 50}.test/api/kind{n % count}/{n}/save" for n in range(REQUESTS))
    requests = "".join(json.dumps({"method": "POST", "url": url}) + "\n" for url in urls)
    # Less the time to load the rules.
    times = (cpu_seconds(rules, requests) - cpu_seconds(rules, "") for _ in range(3))
    return statistics.median(times) / REQUESTS * 1e6


def bytes_on_disk(kind: str, site: rig.Site) -> float:
    with rig.proxy("writegate", site.folder, ["--state", kind]) as gate:
        count = load.requests(kind, site, gate, 3)["count"]
    return (site.folder / kind / "ledger.db").stat().st_size / count


def main() -> None:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        folder = Path(name)
        print(f"first start: {start_milliseconds(folder):.0f} ms")
        later = statistics.median(start_milliseconds(folder) for _ in range(9))
        print(f"later starts: {later:.0f} ms")
        for count in (100, 10_000):
            print(f"{count} rules: {classify_microseconds(folder, count):.1f} µs a request")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name, rig.site(Path(name)) as site:
        for kind in ("reads", "writes"):
            print(f"{kind}: {bytes_on_disk(kind, site):.0f} bytes each")


if __name__ == "__main__":
    main()
