"""Times searches of a long ledger through the console's API.

    python3 bench/search.py FOLDER [ENTRIES]

A new FOLDER is filled as ledger.py fills it, with a million entries by default; one that exists is
used again. Each search is the Traffic view's, and is followed until it has a page or reaches the
start. Exits 1 if an answer takes over 300 ms, or if a search finds the wrong number of requests.
"""

import http.client
import json
import statistics
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import rig

import ledger

PAGE = 100
ROUNDS = 3
TARGET_MS = 300
# Each search, and how many requests it finds.
SEARCHES = {
    "": PAGE,
    "changes=true": PAGE,
    "text=ordinary+TEXT": PAGE,
    "decision=pending": 0,
    "path=/articles/89?": 1,
    "changes=true&text=/articles/89?": 1,
    "text=nowhere": 0,
    "changes=true&text=nowhere": 0,
    "method=DELETE": 0,
    "operation=deleteUser": 0,
    "until=2026-01-01T00:00:00Z": 0,
    # The worst case: every entry's JSON has this word, so each is parsed.
    "text=decision": 0,
}


@dataclass
class Search:
    found: int
    answers_ms: list[float]


def search(port: int, token: str, query: str) -> Search:
    result = Search(0, [])
    connection = http.client.HTTPConnection("127.0.0.1", port)
    before = ""
    while before is not None and result.found < PAGE:
        path = f"/api/entries?latest=true&limit={PAGE - result.found}&before={before}&{query}"
        began = time.monotonic()
        connection.request("GET", path, headers={"authorization": f"Bearer {token}"})
        page = json.load(connection.getresponse())
        result.answers_ms.append((time.monotonic() - began) * 1000)
        result.found += len(page["entries"])
        before = page["next"]
    return result


def main() -> None:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    state = Path(sys.argv[1]).resolve()
    if not state.exists():
        ledger.create(state, int(sys.argv[2]) if sys.argv[2:] else 1_000_000)
    port = rig.free_port()
    command = [str(rig.WRITEGATE), "--state", str(state), "console", "--admin", f"127.0.0.1:{port}"]
    missed = []
    with rig.listening(command, port, state):
        token = (state / "approver.token").read_text().strip()
        print(
            "| search | found | slowest answer, ms | answers | in all, ms |\n|---|--:|--:|--:|--:|"
        )
        for query, expected in SEARCHES.items():
            rounds = [search(port, token, query) for _ in range(ROUNDS)]
            slowest = max(max(one.answers_ms) for one in rounds)
            answers = statistics.median(len(one.answers_ms) for one in rounds)
            total = statistics.median(sum(one.answers_ms) for one in rounds)
            name = f"`{query}`" if query else "no filter"
            print(f"| {name} | {rounds[0].found} | {slowest:.0f} | {answers} | {total:.0f} |")
            if slowest > TARGET_MS or any(one.found != expected for one in rounds):
                missed.append(name)
    if missed:
        sys.exit(f"missed: {', '.join(missed)}")


if __name__ == "__main__":
    main()
