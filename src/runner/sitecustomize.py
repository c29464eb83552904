"""Loaded into each Python process of a run. It starts any Chromium behind the gate, whatever its
path, and lets Selenium reach the driver that it started, which is no site."""

import importlib.machinery
import importlib.util
import os
import re
import subprocess
import sys

# Importing `typing` would slow the start of every Python process.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HERE = os.path.dirname(__file__)
FOLDER = os.path.dirname(HERE)
start = subprocess.Popen.__init__


def lines(name: str) -> "list[str]":
    with open(os.path.join(FOLDER, name), encoding="utf-8") as file:
        return file.read().splitlines()


BROWSER_NAMES = lines("browser-names")[0]


def exempt_control_port(switch: str, args: "Any") -> None:
    for port in re.findall(switch + r"=(\d+)", " ".join(map(str, args))):
        exempt = os.environ.get("no_proxy", "")
        os.environ["no_proxy"] = f"{exempt},localhost:{port},127.0.0.1:{port}"


def gate_selenium() -> None:
    """The driver starts the browser, so the flags travel in the session's capabilities."""
    module = sys.modules.get("selenium.webdriver.chromium.options")
    if module is None or hasattr(module.ChromiumOptions, "writegate"):
        return
    capabilities = module.ChromiumOptions.to_capabilities

    def to_capabilities(self: "Any") -> "Any":
        asked = capabilities(self)
        browser, replaced = asked[self.KEY], lines("replaced")
        own = [arg for arg in browser["args"] if arg.lstrip("-").split("=")[0] not in replaced]
        browser["args"] = own + lines("flags")
        # Chromium does not start as root with its sandbox on.
        if os.geteuid() == 0:
            browser["args"].append("--no-sandbox")
        asked.pop("proxy", None)
        return asked

    module.ChromiumOptions.to_capabilities = to_capabilities
    module.ChromiumOptions.writegate = True


def start_gated(self: "Any", args: "Any", *rest: "Any", **options: "Any") -> None:
    if isinstance(args, (list, tuple)) and args and not options.get("executable"):
        program = os.fsdecode(args[0])
        name = os.path.basename(program)
        if re.search("(chrome|msedge)driver", name):
            gate_selenium()
            exempt_control_port("--port", args)
        # A browser is known here by its switch, since a wrapper can have any name.
        exempt_control_port("--remote-debugging-port", args)
        is_browser = re.match(BROWSER_NAMES, name, re.IGNORECASE)
        # A missing browser must fail as it would have. A bare name finds a wrapper on PATH.
        if is_browser and name != program and os.path.isfile(program):
            args = [os.path.join(FOLDER, "chromium.sh"), *args]
    start(self, args, *rest, **options)


def load_the_one_this_hides() -> None:
    later = sys.path[sys.path.index(HERE) + 1 :] if HERE in sys.path else []
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", later)
    if spec and spec.loader:
        sys.modules["sitecustomize"] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


subprocess.Popen.__init__ = start_gated  # type: ignore[method-assign]
load_the_one_this_hides()
