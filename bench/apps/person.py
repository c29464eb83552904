"""A gate, and a simulated person who answers its cards through the console's API."""

import json
import re
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from action import Action
from servers import free_port, server
from tab import BUSY_SECONDS


@dataclass
class Card:
    title: str
    # The tier that the person taught, or None for a plain approval.
    always: str | None
    # Why the console refused an answer.
    refused: str | None
    # Whether the action's effect appeared when this card's request was sent, and not before.
    caused_effect: bool
    names_action_and_target: bool
    hold: dict[str, Any]


class Gate:
    def __init__(self, proxy: str, console: str, token: str) -> None:
        self.proxy = proxy
        self.console = console
        self.headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self.opener = build_opener(ProxyHandler({}))

    def call(self, path: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = Request(f"{self.console}/api/{path}", data, self.headers)
        with self.opener.open(request, timeout=BUSY_SECONDS) as response:
            return json.load(response)

    def approve(self, hold: dict[str, Any], always: str | None) -> str | None:
        """Returns the console's reason if it refuses."""
        answer = {"digest": hold["digest"]} | ({"always": always} if always else {})
        try:
            self.call(f"holds/{hold['id']}/approve", answer)
        except HTTPError as error:
            return error.read().decode()
        return None

    def resume(self) -> None:
        """A new browser that is sent to the sign-in page looks like an expired login."""
        self.call("resume", {})

    def wait_until_sent(self, hold: dict[str, Any]) -> None:
        deadline = time.monotonic() + BUSY_SECONDS
        while time.monotonic() < deadline:
            if self.call(f"holds/{hold['id']}")["state"] not in ("approved", "sending"):
                return
            time.sleep(0.03)


@contextmanager
def serving(command: list[str]) -> Iterator[Gate]:
    proxy = free_port()
    console = free_port()
    with TemporaryDirectory() as scratch:
        state = Path(scratch, "state")
        flags = ["--listen", f"127.0.0.1:{proxy}", "--admin", f"127.0.0.1:{console}"]
        flags += ["--only-host", "127.0.0.1", "--state", str(state)]
        with server(state.parent, console, *command, *flags, WRITEGATE_STORE=""):
            url = f"http://127.0.0.1:{console}"
            # The port is open before the console is ready, and the token is written by then.
            build_opener(ProxyHandler({})).open(f"{url}/healthz", timeout=BUSY_SECONDS).close()
            token = (state / "approver.token").read_text().strip()
            yield Gate(f"http://127.0.0.1:{proxy}", url, token)


class Person:
    """Knows what kind of action is under way and what each card shows, and nothing else."""

    def __init__(self, gate: Gate, action: Action, took_effect: Callable[[], bool]) -> None:
        self.gate = gate
        self.action = action
        self.took_effect = took_effect
        self.cards: list[Card] = []
        # Held while a card is answered, so that no later step's effect is put down to that card.
        self.busy = threading.Lock()

    def answer(self, hold: dict[str, Any]) -> None:
        teachable = (hold.get("proposal") or {}).get("rule")
        always = self.action.tier if teachable and self.action.tier != "irreversible" else None
        before = self.took_effect()
        refused = self.gate.approve(hold, always)
        if refused and self.gate.call(f"holds/{hold['id']}")["state"] != "pending":
            return  # An earlier answer settled it.
        if refused and (again := self.gate.approve(hold, None)):
            raise RuntimeError(f"the console refuses a plain approval: {again}")
        self.gate.wait_until_sent(hold)
        title = hold.get("summary") or ""
        named = all(re.search(words, title, re.IGNORECASE) for words in self.action.words)
        caused = not before and self.took_effect()
        self.cards.append(Card(title, always, refused, caused, named, hold))

    def watch(self, over: threading.Event) -> None:
        while True:
            last_look = over.wait(0.1)
            while holds := self.gate.call("holds"):
                with self.busy:
                    self.answer(holds[0])
            if last_look:
                return

    @contextmanager
    def watching(self) -> Iterator[None]:
        over = threading.Event()
        with ThreadPoolExecutor(1) as pool:
            watcher = pool.submit(self.watch, over)
            try:
                yield
            finally:
                over.set()
                watcher.result()
