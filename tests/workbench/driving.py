"""What a user does and sees in the browser."""

import json

import pytest

expect = pytest.importorskip("playwright.sync_api").expect

SCREEN = {"viewport": {"width": 1366, "height": 768}}


def field(page, *key):
    return page.locator(f"[data-key='{json.dumps(key, ensure_ascii=False)}']")


def enter(control, text):
    control.fill(text)
    control.press("Enter")


def fault_beside(control):
    return control.locator("xpath=../span[contains(@class, 'fault')][last()]")


def settled(page):
    expect(page.locator("body:not(.busy)")).to_be_attached()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
