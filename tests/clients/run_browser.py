"""run_browser.py TOOL URL [BROWSER]: as run_browser.mjs, with the tools for Python."""

import os
import sys

tool, url, *named = sys.argv[1:]

if tool == "playwright":
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=named[0]).new_page()
        page.goto(url)
        page.click("button")
        page.wait_for_function("document.title")
        print(page.title())
else:
    from selenium import webdriver
    from selenium.webdriver.support.wait import WebDriverWait

    options = webdriver.ChromeOptions()
    for argument in ("--headless", "--no-proxy-server"):
        options.add_argument(argument)
    if named:
        options.binary_location = named[0]
    with webdriver.Chrome(options, webdriver.ChromeService(os.environ["DRIVER"])) as driver:
        driver.get(url)
        driver.find_element("css selector", "button").click()
        print(WebDriverWait(driver, 30).until(lambda _: driver.title))
