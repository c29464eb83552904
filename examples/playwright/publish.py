"""publish.py ARTICLE_URL: edits an article and publishes it, by the steps of plan.yaml."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Page, expect, sync_playwright


@contextmanager
def step(page: Page, name: str) -> Iterator[None]:
    """Announces a step, then reports how it went. A failure pauses the task's writes."""
    subprocess.run(["writegate", "step", name], check=True)
    result = "--fail"
    try:
        yield
        result = "--pass"
    finally:
        seen = ["--url", page.url, "--text", page.inner_text("body")[:500]]
        subprocess.run(["writegate", "step", name, result, *seen], check=True)


def publish(page: Page, url: str) -> None:
    with step(page, "open"):
        page.goto(url)
        expect(page.locator("form#editor")).to_be_visible()

    with step(page, "save"):
        page.get_by_label("Title").fill("New prices, confirmed")
        page.get_by_role("button", name="Save draft").click()
        expect(page.get_by_role("status")).to_contain_text("Draft saved", timeout=30_000)

    with step(page, "publish"):
        page.get_by_role("button", name="Publish…").click()
        page.get_by_role("button", name="Publish now").click()
        print("Waiting for a person: writegate review", flush=True)
        # The gate's waiting page gives way to the site's answer, or says why it never will.
        published = page.locator(".status.published")
        refused = page.locator("main:not(.waiting)", has_text="writegate, not the site")
        published.or_(refused).wait_for(timeout=0)
        expect(published).to_be_visible()


with sync_playwright() as playwright:
    # Leave the path out to use the browser that `playwright install` downloads.
    browser = playwright.chromium.launch(executable_path=os.environ["WRITEGATE_CHROMIUM"])
    publish(browser.new_page(), sys.argv[1])
    print("Published.")
