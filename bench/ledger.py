"""Fills a new state folder with signed entries, then times `verify` and `export` on it.

    python3 bench/ledger.py NEW_FOLDER [ENTRIES]

Needs OpenSSL 3. The entries are 80% plain reads, 16% writes and 4% approved holds. Only the run's
last commit has a true signature, as that is the one that `verify` checks in a whole chain.
"""

import hashlib
import itertools
import json
import os
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import rig

RUN = "bench"
Record = dict[str, Any]
COLUMNS = ("request", "task", "host", "tier", "decision", "outcome")


def request(number: int) -> list[Record]:
    read = {
        "kind": "request", "request": number, "task": "default", "method": "GET",
        "url": f"https://cms.example.com/admin/articles/{number}?tab=history",
        "host": "cms.example.com", "tier": "read", "rule": "web/read", "source": "builtin:web:12",
        "rules": "0123456789abcdef", "page": "https://cms.example.com/admin/articles",
        "decision": "passed", "outcome": "sent", "attempt": 1, "status": 200, "millis": 12,
    }  # fmt: skip
    if number % 89 > 8:
        return [read]
    write = read | {
        "method": "POST", "tier": "write", "rule": "web/save", "digest": f"{number:032x}",
        "body_digest": f"{number:032x}", "body_bytes": 512,
        "preview": [{"name": name, "value": "Some ordinary text"} for name in ("title", "body")],
    }  # fmt: skip
    if number % 89:
        return [write | {"outcome": "sending"}, write]
    held = write | {"tier": "irreversible", "hold": f"h{number}", "decision": "pending"}
    approved = held | {"decision": "approved", "decided_by": "owner"}
    unsent = {"outcome": "not_sent"}
    return [held | unsent, approved | unsent, approved | {"outcome": "sending"}, approved]


def records(key: str, count: int) -> Iterator[Record]:
    yield {
        "kind": "start", "version": "0", "listen": "", "admin": "", "read_only": False,
        "confined": False, "key": key, "previous": None,
    }  # fmt: skip
    requests = itertools.chain.from_iterable(map(request, itertools.count(1)))
    yield from itertools.islice(requests, count - 2)
    yield {"kind": "close"}


def sign(state: Path, claim: str) -> bytes:
    (state / "claim").write_text(claim)
    command = ["openssl", "pkeyutl", "-sign", "-rawin", "-inkey", "ledger.key", "-in", "claim"]
    return subprocess.check_output(command, cwd=state)


def fill(state: Path, count: int) -> None:
    head = bytes(32)
    database = sqlite3.connect(state / "ledger.db")
    database.execute("PRAGMA journal_mode = OFF")
    names = ("run", "seq", "body", "hash", "signature", *COLUMNS)
    insert = f"INSERT INTO entries ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
    for seq, record in enumerate(records((state / "ledger.pub").read_text().strip(), count), 1):
        entry = {"ts": "2026-01-01T00:00:00.123456789Z", "run": RUN, "seq": seq} | record
        body = json.dumps(entry, separators=(",", ":"))
        head = hashlib.sha256(head + body.encode()).digest()
        signature = bytes(64) if seq == 1 or record.get("outcome") == "sending" else None
        if seq == count:
            signature = sign(state, f"writegate checkpoint {RUN} {seq} {head.hex()}")
        database.execute(insert, (RUN, seq, body, head, signature, *map(record.get, COLUMNS)))
    database.execute(
        "INSERT INTO runs (id, listen, admin, started, ended, seq, head, first_entry, first_hash)"
        " SELECT run, '', '', 0, 0, ?, ?, id, hash FROM entries WHERE id = 1",
        (count, head),
    )
    database.commit()
    database.execute("PRAGMA journal_mode = WAL")
    database.close()


def create(state: Path, count: int) -> None:
    # These make the empty store and its key.
    for command in ("pending", "export"):
        subprocess.run([rig.WRITEGATE, "--state", state, command], check=True, capture_output=True)
    fill(state, count)


def measure(name: str, command: list[str]) -> None:
    began = time.monotonic()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    # The peak is never below that of this script, from which the child was forked.
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"{name:16} {time.monotonic() - began:6.2f} s, at most {megabytes:.0f} MiB")


def main() -> None:
    if len(sys.argv) not in (2, 3) or Path(sys.argv[1]).exists():
        sys.exit(__doc__)
    state, count = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1_000_000
    writegate = [str(rig.WRITEGATE), "--state", str(state)]
    create(state, count)
    measure("verify", [*writegate, "verify"])
    if count <= 1_000_000:
        bundle = str(state / "bundle.jsonl")
        measure("export", [*writegate, "export", bundle])
        measure("verify --bundle", [*writegate, "verify", "--bundle", bundle])


if __name__ == "__main__":
    main()
