"""A pytest plugin. It labels each request with the test that is running, and fails that test if
one of its requests broke an expectation of the run."""

from __future__ import annotations

import contextlib
import functools
import http.client
import json
import os
import sys
from collections.abc import Callable, Generator
from typing import Any
from urllib.parse import quote, urlsplit

import pytest

HEADER = "Writegate-Test"
GATE = urlsplit(os.environ.get("WRITEGATE_PROXY", ""))
TIMEOUT_SECONDS = 30


class RunningTest:
    """A worker runs one test at a time."""

    def __init__(self, name: str) -> None:
        self.name = name
        # A test that sent nothing does not ask the gate, since it may have no sockets.
        self.has_sent = False
        self.reported: set[str] = set()

    def label(self) -> str:
        self.has_sent = True
        return quote(self.name, errors="replace")

    def new_failures(self) -> list[str]:
        connection = http.client.HTTPConnection(GATE.netloc, timeout=TIMEOUT_SECONDS)
        with contextlib.closing(connection):
            connection.request("GET", "http://writegate.internal/test")
            answer = json.load(connection.getresponse())
        if "failures" not in answer:
            raise OSError(answer["detail"])
        new = [failure for failure in answer["failures"] if failure not in self.reported]
        self.reported.update(new)
        return new


test = RunningTest("")
# Playwright's open browser contexts, each with the headers that the suite itself gave it.
contexts: dict[Any, dict[str, str]] = {}


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Replaces a method with `wrapper`, whose first argument is the original."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def method(*args: Any, **options: Any) -> Any:
        return wrapper(original, *args, **options)

    setattr(owner, name, method)


def label_http_client(module: Any) -> None:
    """urllib, urllib3, requests and boto3 all send through `http.client`."""

    def endheaders(original: Any, connection: Any, *args: Any, **options: Any) -> Any:
        if (connection.host, connection.port) == (GATE.hostname, GATE.port):
            connection.putheader(HEADER, test.label())
        return original(connection, *args, **options)

    wrap(module.HTTPConnection, "endheaders", endheaders)


def label_httpx(module: Any) -> None:
    def send(original: Any, transport: Any, request: Any) -> Any:
        if "Proxy" in type(transport._pool).__name__:
            request.headers[HEADER] = test.label()
        return original(transport, request)

    wrap(module.HTTPTransport, "handle_request", send)
    wrap(module.AsyncHTTPTransport, "handle_async_request", send)


def label_playwright(module: Any) -> None:
    def set_headers(original: Any, context: Any, headers: dict[str, str]) -> None:
        contexts[context] = headers
        original(context, {**headers, HEADER: test.label()})

    def create(original: Any, *args: Any, **options: Any) -> Any:
        created = original(*args, **options)
        context = created.context if isinstance(created, module.Page) else created
        context.on("close", lambda closed: contexts.pop(closed, None))
        context.set_extra_http_headers(options.get("extra_http_headers") or {})
        return created

    def send(original: Any, api: Any, *args: Any, **options: Any) -> Any:
        own = options.pop("headers", None)
        if own is None and args and isinstance(args[0], module.Request):
            own = args[0].headers
        return original(api, *args, headers={**(own or {}), HEADER: test.label()}, **options)

    wrap(module.BrowserContext, "set_extra_http_headers", set_headers)
    wrap(module.Browser, "new_context", create)
    wrap(module.Browser, "new_page", create)
    wrap(module.BrowserType, "launch_persistent_context", create)
    for method in ("fetch", "get", "head", "post", "put", "patch", "delete"):
        wrap(module.APIRequestContext, method, send)


# Each client is labelled once the suite has imported it.
unlabelled_clients = {
    "http.client": label_http_client,
    "httpx": label_httpx,
    "playwright.sync_api": label_playwright,
}


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    global test
    # With the run's variables cleared there is no gate to take a label off again.
    if not GATE.netloc:
        return
    test = RunningTest(item.nodeid)
    for name in unlabelled_clients.keys() & sys.modules.keys():
        unlabelled_clients.pop(name)(sys.modules[name])
    for context, own in list(contexts.items()):
        # A context may outlive a test, or its browser may have gone.
        with contextlib.suppress(sys.modules["playwright.sync_api"].Error):
            context.set_extra_http_headers(own)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport() -> Generator[None, Any, None]:
    report = (yield).get_result()
    if not test.has_sent or (report.when == "setup" and report.passed):
        return
    try:
        failures = test.new_failures()
    except Exception as error:
        # The test may have replaced sockets or `http.client`. The run's verdict still covers it.
        report.sections.append(("writegate", f"cannot ask the gate what this test sent: {error}"))
        return
    if failures:
        message = "\n".join(f"writegate: {failure}" for failure in failures)
        report.longrepr = f"{message}\n\n{report.longrepr}" if report.failed else message
        report.outcome = "failed"
        # Expecting a test to fail does not excuse its write.
        vars(report).pop("wasxfail", None)
