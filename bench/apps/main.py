"""Measures writegate on real web apps. WRITEGATE names the binary [target/debug/writegate]."""

import argparse
import importlib
import json
import os
import re
import shlex
import shutil
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path

from outcome import Outcome, perform
from person import serving
from playwright.sync_api import Browser, sync_playwright
from servers import CACHE, HERE, App, running
from tab import Tab
from table import Runs, table

APPS = sorted(file.stem for file in (HERE / "sites").glob("[a-z]*.py"))
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/apps/run", description=__doc__)
    add = parser.add_argument
    add("apps", nargs="*", metavar="APP", help=f"{', '.join(APPS)} [all]")
    add("--only", choices=["control", "gate"], help="the runs with no gate, or those with one")
    add("--match", default="", metavar="REGEX", help="only the actions with such a name")
    add("--flags", default="--ask", help="for `writegate serve`, as --flags='...' [--ask]")
    add("--out", type=Path, default=CACHE / "results", help="[target/apps/results]")
    add("--har", action="store_true", help="also save each run as a HAR file, with bodies")
    args = parser.parse_args()
    if unknown := set(args.apps) - set(APPS):
        parser.error(f"no such app: {', '.join(sorted(unknown))}")
    return args


def measure(
    app: App, browser: Browser, gated: bool, args: argparse.Namespace
) -> Iterator[tuple[str, list[Outcome]]]:
    """Does the actions on each set of records in turn, on one copy of the app and one gate."""
    binary = Path(os.environ.get("WRITEGATE", CACHE.parent / "debug/writegate")).absolute()
    command = [str(binary), "serve", *shlex.split(args.flags)]
    with serving(command) if gated else nullcontext() as gate, running(app) as (url, holds):
        for records, run in enumerate(["cold", "after"] if gated else ["control-0", "control-1"]):
            folder = args.out / app.name / run
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            context = browser.new_context(
                base_url=url,
                proxy={"server": gate.proxy, "bypass": "<-loopback>"} if gate else None,
                viewport={"width": 1280, "height": 900},
                reduced_motion="reduce",
                record_har_path=folder / "requests.har" if args.har else None,
            )
            tab = Tab(context.new_page())
            outcomes = []
            for action in app.actions(records):
                if action.tier == "support" or re.search(args.match, action.name):
                    picture = folder / re.sub(r"\W+", "-", action.name)
                    outcomes.append(perform(action, tab, holds, gate, picture))
                    print(app.name, run, progress(outcomes[-1], gated), file=sys.stderr)
            context.close()
            report = [asdict(each) for each in outcomes]
            (folder / "actions.json").write_text(json.dumps(report, indent=1))
            yield run, outcomes


def progress(outcome: Outcome, gated: bool) -> str:
    verdict = "ok" if outcome.worked else "FAILED"
    if gated and outcome.tier == "irreversible" and outcome.worked:
        verdict = "UNAPPROVED" if outcome.unapproved else "ok" if outcome.named else "UNNAMED"
    lines = [f"{verdict} {outcome.tier}: {outcome.action} ({outcome.seconds} s)"]
    lines += [f"card, {card.always or 'once'}: {card.title}" for card in outcome.cards]
    lines += (outcome.error or "").splitlines()[:3]
    return "\n    ".join(lines)


def main() -> None:
    args = options()
    # The servers are ended as the stack unwinds.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    chromium = os.environ.get("WRITEGATE_BROWSER") or shutil.which("chromium-headless-shell")
    measured: list[Runs] = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        for name in args.apps or APPS:
            app: App = importlib.import_module(f"sites.{name}").APP
            started = time.monotonic()
            runs: Runs = {}
            if args.only != "gate":
                runs.update(measure(app, browser, False, args))
            if args.only != "control":
                runs.update(measure(app, browser, True, args))
            measured.append(runs)
            print(table(name, [runs]), flush=True)
            print(f"{name} took {time.monotonic() - started:.0f} s", file=sys.stderr)
    if len(measured) > 1:
        print(table("all apps", measured))
    print(f"Each action's requests and cards are in {args.out}", file=sys.stderr)
    for runs in measured:
        if any(each.error for run in runs if "control" in run for each in runs[run]):
            sys.exit("An action failed with no gate, so the figures are not valid.")


if __name__ == "__main__":
    main()
