"""rehearse.py ARTICLE_URL: saves a draft, clicks Publish, and stops at the gate's waiting page."""

import os
import shutil
import sys

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support import expected_conditions as until
from selenium.webdriver.support.wait import WebDriverWait


def rehearse(driver: webdriver.Chrome, url: str) -> None:
    wait = WebDriverWait(driver, timeout=30)
    driver.get(url)
    driver.find_element(By.NAME, "title").send_keys(", checked")
    driver.find_element(By.CSS_SELECTOR, "[data-action=save-draft]").click()
    wait.until(until.text_to_be_present_in_element((By.ID, "notice"), "Draft saved"))

    driver.find_element(By.CSS_SELECTOR, "[data-action=publish]").click()
    driver.find_element(By.CSS_SELECTOR, "[data-action=confirm-publish]").click()
    # A held form gets the gate's page at once. The hold ends with the run, unsent.
    wait.until(until.title_contains("writegate"))
    print(driver.title)


options = webdriver.ChromeOptions()
options.binary_location = os.environ["WRITEGATE_CHROMIUM"]
options.add_argument("--headless")
options.add_argument("--window-size=1280,900")
# Naming the driver keeps Selenium from looking for one to download.
service = webdriver.ChromeService(shutil.which("chromedriver"))
with webdriver.Chrome(options, service) as driver:
    rehearse(driver, sys.argv[1])
