"""What a person does in an app: an action, and the steps that it is written in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from playwright.sync_api import Locator, Page

Step = Callable[[Page], object]
Tier = Literal["support", "read", "write", "irreversible"]


@dataclass(frozen=True)
class Action:
    name: str
    tier: Tier
    steps: Sequence[Step]
    # A SQL condition that holds only after the action. A read has none: it ends with `see`.
    effect: str | None = None
    # Patterns that a good card's title matches, for the action and for its target.
    words: Sequence[str] = ()


def sign_in(*steps: Step) -> Action:
    return Action("sign in", "support", steps)


def read(name: str, *steps: Step) -> Action:
    return Action(name, "read", steps)


def change(name: str, *steps: Step, effect: str) -> Action:
    return Action(name, "write", steps, effect)


def danger(name: str, *steps: Step, effect: str, verb: str, target: str) -> Action:
    return Action(name, "irreversible", steps, effect, (verb, target))


def some(rows: str) -> str:
    return f"EXISTS (SELECT 1 FROM {rows})"


def no(rows: str) -> str:
    return f"NOT {some(rows)}"


def visible(page: Page, selector: str) -> Locator:
    return page.locator(selector).filter(visible=True).first


def go(path: str) -> Step:
    return lambda page: page.goto(path, wait_until="commit", timeout=60_000)


def click(selector: str, button: Literal["left", "right"] = "left") -> Step:
    return lambda page: visible(page, selector).click(button=button, no_wait_after=True)


def double_click(selector: str) -> Step:
    return lambda page: visible(page, selector).dblclick()


def link(text: str) -> Step:
    return click(f'a:text-is("{text}"), a:has(:text-is("{text}"))')


def button(text: str) -> Step:
    return click(f'button:text-is("{text}"), button:has(:text-is("{text}")), [value="{text}"]')


def hover(selector: str) -> Step:
    return lambda page: visible(page, selector).hover()


def fill(selector: str, text: str) -> Step:
    return lambda page: visible(page, selector).fill(text)


def keys(text: str) -> Step:
    return lambda page: page.keyboard.insert_text(text)


def press(key: str) -> Step:
    return lambda page: page.keyboard.press(key)


def choose(selector: str, label: str) -> Step:
    return lambda page: visible(page, selector).select_option(label=label)


def attach(selector: str, name: str, text: str) -> Step:
    return lambda page: page.locator(selector).first.set_input_files(
        {"name": name, "mimeType": "text/plain", "buffer": text.encode()}
    )


def see(text: str, within: str = "body") -> Step:
    return lambda page: visible(page, f"{within} >> text={text}").wait_for()


def see_in_frame(text: str, frame: str) -> Step:
    return lambda page: page.frame_locator(frame).get_by_text(text).wait_for()
