"""Measures writegate beside no proxy and three others, in turns, and prints the medians."""

import argparse
import json
import os
import shutil
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

import chart
import load
import rig

CONTENDERS = ["no proxy", "hudsucker", "writegate", "mitmproxy", "squid"]
FULL = "writegate, full ledger"
WORKLOADS = [*load.LOADS, "download", "page"]
WARM_UP_SECONDS = 1
Results = dict[str, dict[str, load.Figures]]
# A figure of the first, over the same figure of the second.
RATIOS = [
    ("writegate", "hudsucker", "per second"),
    ("writegate", "mitmproxy", "per second"),
    ("writegate", "no proxy", "ms"),
    (FULL, "writegate", "per second"),
]


def measure(workload: str, name: str, site: rig.Site, options: argparse.Namespace) -> load.Figures:
    # A new process and an empty ledger each time, so that every figure belongs to one load.
    shutil.rmtree(site.folder / "state", ignore_errors=True)
    program, flags = ("writegate", ["--state", str(options.full)]) if name == FULL else (name, [])
    with nullcontext() if name == "no proxy" else rig.proxy(program, site.folder, flags) as proxy:
        if workload == "download":
            return load.download(site, proxy)
        if workload == "page":
            return load.page(site, proxy)
        load.requests(workload, site, proxy, WARM_UP_SECONDS)
        # With no proxy, hey now and then keeps reopening its connections, and measures handshakes.
        for _ in range(10):
            before = rig.connections_accepted()
            figures = load.requests(workload, site, proxy, options.seconds)
            opened = rig.connections_accepted() - before
            if proxy or workload == "new connections" or opened < 20 * load.CONNECTIONS:
                return figures
        raise SystemExit(f"{workload}: hey does not keep its connections")


def table(workload: str, rows: dict[str, load.Figures]) -> str:
    columns = [column for column in max(rows.values(), key=len) if column != "count"]
    lines = [f"| {workload} | {' | '.join(columns)} |", "|---|" + "--:|" * len(columns)]
    for name, figures in rows.items():
        cells = (figures.get(column) for column in columns)
        shown = ("" if cell is None else f"{cell:,.{int(cell < 100)}f}" for cell in cells)
        lines.append(f"| {name} | {' | '.join(shown)} |")
    return "\n".join(lines)


def ratios(rounds: dict[str, list[load.Figures]]) -> Iterator[str]:
    """Within each round, so that a machine whose speed drifts slows both sides alike."""
    for own, other, key in RATIOS:
        if own in rounds and other in rounds and key in rounds[own][0]:
            each = [a[key] / b[key] for a, b in zip(rounds[own], rounds[other], strict=True)]
            spread = f"{min(each):.2f} to {max(each):.2f}"
            yield f"{own} against {other}: {statistics.median(each):.2f}x ({spread})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--seconds", type=int, default=3, help="for each load of requests")
    parser.add_argument("--proxies", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--loads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--json", type=Path, help="also write the medians here")
    parser.add_argument("--chart", type=Path, help="also draw them here, as SVG")
    parser.add_argument("--full", type=os.path.abspath, help="also on this folder of ledger.py's")
    options = parser.parse_args()
    if options.full:
        options.proxies = [*options.proxies, FULL]

    results: Results = {}
    # Not /tmp, which may be in memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, rig.site(Path(folder)) as site:
        for workload in options.loads:
            rounds: dict[str, list[load.Figures]] = defaultdict(list)
            for number in range(options.rounds):
                for name in reversed(options.proxies) if number % 2 else options.proxies:
                    if name == "squid" and "HTTP/2" in workload:
                        continue  # Squid has no HTTP/2, and hey would fall back in silence.
                    print(f"{workload}: {name}", file=sys.stderr)
                    rounds[name].append(measure(workload, name, site, options))
            results[workload] = {
                name: {key: statistics.median(each[key] for each in runs) for key in runs[0]}
                for name, runs in rounds.items()
            }
            print(table(workload, results[workload]), *ratios(rounds), "", sep="\n", flush=True)
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))
    if options.chart:
        options.chart.write_text(chart.svg(results))


if __name__ == "__main__":
    main()
