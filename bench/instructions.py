"""Counts the instructions that writegate and hudsucker run for a request, with Valgrind.

The count is the difference between a long load and a short one, so it leaves out the handshakes, as
it does the kernel. Valgrind has no SHA instructions, and a slowed gate has fewer entries to share
each commit's signature, so the ledger's share is larger than it is in use.
"""

import re
import subprocess
import tempfile
from pathlib import Path

import load
import rig

SHORT, LONG = 32, 6432
CALLGRIND = ["valgrind", "--tool=callgrind", "--callgrind-out-file=counts"]


def instructions(name: str, workload: str, site: rig.Site) -> float:
    with rig.proxy(name, site.folder, under=CALLGRIND) as proxy:
        # The first load warms up.
        for count in (10 * SHORT, SHORT, LONG):
            load.requests(workload, site, proxy, ["-n", str(count)])
            dump = ["callgrind_control", "--dump", str(proxy.pid)]
            subprocess.run(dump, check=True, capture_output=True)
    short, long = (
        int(re.findall(r"(?m)^summary: (\d+)", (site.folder / f"counts.{part}").read_text())[0])
        for part in (2, 3)
    )
    return (long - short) / (LONG - SHORT)


def main() -> None:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, rig.site(Path(folder)) as site:
        for workload in ("reads", "writes"):
            for name in ("hudsucker", "writegate"):
                print(f"{workload}, {name}: {instructions(name, workload, site):,.0f}", flush=True)


if __name__ == "__main__":
    main()
