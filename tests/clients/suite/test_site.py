"""A suite whose tests all pass by themselves, though those named "writes" try to write."""

import contextlib
import os
import urllib.request

import pytest
import requests

SITE = os.environ["SITE"]
session = requests.Session()


@pytest.fixture(scope="session")
def browser_type_launch_args():
    return {"executable_path": os.environ["WRITEGATE_CHROMIUM"]}


@pytest.fixture(scope="session")
def shared_page(browser):
    page = browser.new_page()
    page.goto(SITE)
    return page


class TestBrowser:
    def test_reads_across_origins(self, shared_page):
        for headers in ({}, {"unusual": "1"}):
            script = "([url, headers]) => fetch(url, {headers}).then(() => {})"
            shared_page.evaluate(script, [os.environ["API"], headers])

    def test_writes_from_a_page(self, shared_page):
        shared_page.evaluate("fetch('/articles/save', {method: 'POST'}).then(() => {})")

    def test_writes_by_request(self, page):
        page.request.post(SITE + "articles/publish")


@pytest.mark.parametrize("action", ["reads", "writes"])
def test_session(action):
    session.request("GET" if action == "reads" else "POST", SITE + "articles/save")


@pytest.mark.xfail
def test_writes_by_urllib():
    with contextlib.suppress(OSError):
        urllib.request.urlopen(SITE + "articles/save", data=b"")
