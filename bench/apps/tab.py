"""A Chromium tab that takes each step only when the site and the gate have answered the last."""

import time
from collections.abc import Callable
from typing import Any

from action import Step
from playwright.sync_api import Error, Page, Request, Response
from playwright.sync_api import TimeoutError as TimedOut

# How long a page that has nothing left to load may take to show what the next step needs.
IDLE_SECONDS = 8
BUSY_SECONDS = 90


class Stuck(Exception):
    """The action cannot go on."""


class Tab:
    def __init__(self, page: Page) -> None:
        self.page = page
        self.requests: dict[Request, dict[str, Any]] = {}
        self.loading: set[Request] = set()
        # The gate's decision, if the gate wrote the page that is shown.
        self.decision: str | None = None
        page.set_default_timeout(IDLE_SECONDS * 1000)
        page.on("dialog", lambda dialog: dialog.accept())
        page.on("request", self.started)
        page.on("response", self.answered)
        page.on("requestfinished", lambda request: self.loading.discard(request))
        page.on("requestfailed", lambda request: self.loading.discard(request))

    def started(self, request: Request) -> None:
        if "/.well-known/writegate/" in request.url and not request.is_navigation_request():
            return
        if request.resource_type in ("document", "xhr", "fetch", "script"):
            self.loading.add(request)
        if request.resource_type in ("document", "xhr", "fetch", "ping"):
            body = (request.post_data_buffer or b"")[:2000].decode(errors="replace")
            self.requests[request] = {"method": request.method, "url": request.url, "body": body}

    def answered(self, response: Response) -> None:
        request = response.request
        decision = response.headers.get("writegate-decision")
        if request in self.requests:
            self.requests[request] |= {"status": response.status, "decision": decision}
        redirect = "location" in response.headers
        if request.is_navigation_request() and not request.frame.parent_frame and not redirect:
            self.decision = decision
            # Chromium does not report the end of every request of the page that is left.
            self.loading &= {request}

    def wait(self, ready: Callable[[], bool], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not ready():
            if time.monotonic() > deadline:
                return False
            self.page.wait_for_timeout(40)
        return True

    def settle(self) -> None:
        # A round trip to the browser delivers the events that the last step caused.
        self.page.wait_for_timeout(20)
        if not self.wait(lambda: not self.loading and self.decision != "pending", BUSY_SECONDS):
            raise Stuck(f"still waiting for {[each.url for each in self.loading] or 'the gate'}")
        if self.decision:
            raise Stuck(f"the gate's page says {self.decision}")
        self.page.wait_for_load_state(timeout=BUSY_SECONDS * 1000)

    def take(self, step: Step) -> None:
        try:
            step(self.page)
        except TimedOut:
            # On a busy machine, the last step's request may start after `settle` has looked.
            self.settle()
            step(self.page)
        self.settle()

    def leave(self) -> list[dict[str, Any]]:
        """Leaves the page, and returns the requests since the tab last did so."""
        try:
            self.page.goto("about:blank", timeout=BUSY_SECONDS * 1000)
        except Error:
            # A navigation of the page's own came in between.
            self.page.goto("about:blank", timeout=BUSY_SECONDS * 1000)
        requests = list(self.requests.values())
        self.requests.clear()
        self.loading.clear()
        self.decision = None
        return requests
