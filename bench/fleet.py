"""Durable writes a second through one gate and through three, on one PostgreSQL server."""

import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import load
import rig

ROUNDS, SECONDS = 5, 4


def writes(count: int, store: str, site: rig.Site) -> load.Figures:
    with ExitStack() as stack, ThreadPoolExecutor(count) as threads:
        flags = (["--state", f"gate-{number}", "--store", store] for number in range(count))
        gates = [stack.enter_context(rig.proxy("writegate", site.folder, own)) for own in flags]
        runs = list(threads.map(lambda gate: load.requests("writes", site, gate, SECONDS), gates))
    return {
        "per second": sum(run["per second"] for run in runs),
        **{key: statistics.mean(run[key] for run in runs) for key in ("p50 ms", "p99 ms")},
    }


def main() -> None:
    with ExitStack() as stack:
        data, folder = (
            stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")) for _ in "12"
        )
        site, port = stack.enter_context(rig.site(Path(folder))), rig.free_port()
        server = [str(rig.BENCH.parent / "tests/postgres"), data, str(port)]
        stack.enter_context(rig.listening(server, port, site.folder))
        time.sleep(1)
        store = f"postgres://postgres@127.0.0.1:{port}/fleet?sslmode=disable"
        rounds = [{count: writes(count, store, site) for count in (1, 3)} for _ in range(ROUNDS)]
        for count, first in rounds[0].items():
            medians = (
                f"{statistics.median(r[count][key] for r in rounds):,.0f} {key}" for key in first
            )
            print(f"{count} gates:", ", ".join(medians))
        verify = [str(rig.WRITEGATE), "--state", "gate-0", "verify", "--store", store]
        print(subprocess.check_output(verify, cwd=folder, text=True).splitlines()[-1])


if __name__ == "__main__":
    main()
