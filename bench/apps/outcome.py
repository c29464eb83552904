"""Does one action, and records what came of it."""

import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from action import Action, Tier
from person import Card, Gate, Person
from playwright.sync_api import Error
from tab import IDLE_SECONDS, Stuck, Tab


@dataclass
class Outcome:
    action: str
    tier: Tier
    worked: bool
    error: str | None
    seconds: float
    words: list[str]
    cards: list[Card]
    requests: list[dict[str, Any]]

    @property
    def unapproved(self) -> bool:
        return self.worked and not any(card.caused_effect for card in self.cards)

    @property
    def named(self) -> bool:
        return any(card.caused_effect and card.names_action_and_target for card in self.cards)


def perform(
    action: Action, tab: Tab, holds: Callable[[str], bool], gate: Gate | None, picture: Path
) -> Outcome:
    def took_effect() -> bool:
        return action.effect is not None and holds(action.effect)

    if took_effect():
        raise RuntimeError(f"the effect of '{action.name}' is there before the action")
    started = time.monotonic()
    person = Person(gate, action, took_effect) if gate else None
    error = None
    with person.watching() if person else nullcontext():
        try:
            for step in action.steps:
                tab.take(step)
                if person:
                    tab.wait(lambda: not person.busy.locked(), IDLE_SECONDS)
            if action.effect:
                tab.wait(took_effect, IDLE_SECONDS)
            tab.settle()
            if action.effect and not took_effect():
                raise Stuck("the database does not show the effect")
        except (Error, Stuck) as cause:
            error = str(cause)
            # A page that is still navigating cannot be saved.
            with suppress(Error):
                picture.with_suffix(".html").write_text(tab.page.content())
                tab.page.screenshot(path=picture.with_suffix(".png"))
        requests = tab.leave()
    if gate and action.tier == "support":
        gate.resume()
    return Outcome(
        action=action.name,
        tier=action.tier,
        worked=took_effect() if action.effect else error is None,
        error=error,
        seconds=round(time.monotonic() - started, 1),
        words=list(action.words),
        cards=person.cards if person else [],
        requests=requests,
    )
