"""loop.py ARTICLE_URL [RUN_OPTION...]: has an agent write a script, until the gate verifies it."""

import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

GOAL = "Write a Python script that publishes the article whose URL is its argument."
# The script must reach the publish stop. Behind a read-only gate, trying it changes nothing.
CHECKS = ["--read-only", "--expect", "held=publish", "--expect", "no-writes"]
MOST_ATTEMPTS = 3

SCRIPT = """\
import sys, urllib.request
urllib.request.urlopen(sys.argv[1] + "/{action}", data=b"title=New+prices")
"""


def propose(conversation: list[str]) -> str:
    """Stands in for a model. It mistakes saving for publishing until a verdict says so."""
    was_told = any("held=publish" in message for message in conversation)
    return SCRIPT.format(action="publish" if was_told else "draft")


def verify(script: str, url: str, options: list[str]) -> list[str]:
    """The checks that failed, going by the traffic and not by what the script says."""
    with tempfile.TemporaryDirectory() as folder:
        verdict = Path(folder, "verdict.xml")
        gate = ["writegate", "run", *CHECKS, "--junit", str(verdict), *options]
        ran = subprocess.run(
            [*gate, "--", sys.executable, "-c", script, url], capture_output=True, text=True
        )
        # The exit code will not do: a right script fails too, at the gate's refusal.
        if not verdict.exists():
            sys.exit(ran.stderr)
        return [
            f"{check.get('name')}: {failure.get('message')}"
            for check in ElementTree.parse(verdict).iter("testcase")
            for failure in check.iter("failure")
        ]


def main(url: str, options: list[str]) -> None:
    conversation = [GOAL]
    for attempt in range(1, MOST_ATTEMPTS + 1):
        script = propose(conversation)
        feedback = "; ".join(verify(script, url, options))
        if not feedback:
            print(f"Attempt {attempt} passed:\n\n{script}")
            return
        print(f"Attempt {attempt} failed: {feedback}")
        conversation += [script, feedback]
    sys.exit("No attempt passed.")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
