"""Steady reads, writes and new connections through a gate: is it flat, and the ledger whole?"""

import argparse
import json
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

import load
import rig

SAMPLES = 10
# Requests a second on each of eight connections.
RATES = {"reads": "40", "writes": "10", "new connections": "3"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600)
    seconds = parser.parse_args().seconds

    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        folder = Path(name)
        with rig.site(folder, "access.log line") as site, rig.proxy("writegate", folder) as gate:
            common = ["hey", "-z", f"{seconds}s", "-x", gate.url, "-host", "localhost", "-c", "8"]
            loads = [
                subprocess.Popen(
                    [*common, "-q", rate, *flags, site.http1 + path],
                    cwd=folder,
                    stdout=subprocess.DEVNULL,
                )
                for kind, rate in RATES.items()
                for *flags, path in [load.LOADS[kind]]
            ]
            for sample in range(1, SAMPLES + 1):
                time.sleep((seconds - 1) / SAMPLES)
                memory, descriptors = gate.mebibytes("VmRSS"), gate.descriptors()
                at = sample * seconds // SAMPLES
                print(f"{at:4} s {memory:5.1f} MiB {descriptors:3} descriptors", flush=True)
            for process in loads:
                process.wait(60)
        lines = (folder / "access.log").read_text().splitlines()
        received = Counter(line.split()[0] for line in lines)
        verify = [str(rig.WRITEGATE), "--state", str(folder / "state"), "verify", "--json"]
        findings = json.loads(subprocess.check_output(verify))
    recorded = Counter(GET=findings["reads"], POST=findings["left"]["count"])
    print(f"the site received {dict(received)}, and the ledger has {dict(recorded)}")
    raise SystemExit(received != recorded)


if __name__ == "__main__":
    main()
