"""An app's description, its seeded state, and the processes that serve it on loopback."""

import hashlib
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from action import Action
from records import NAMES

HERE = Path(__file__).resolve().parent
SEEDS = HERE / "seeds"
CACHE = HERE.parents[1] / "target/apps"
NICE = ["nice", "-n", "5"]
# Every seed gives its administrator this password.
PASSWORD = "bench-Passw0rd-1"
START_SECONDS = 300


def sqlite_holds(folder: Path, condition: str) -> bool:
    with closing(sqlite3.connect(folder / "app.sqlite", timeout=30)) as database:
        return bool(database.execute(f"SELECT {condition}").fetchone()[0])


@dataclass(frozen=True)
class App:
    name: str
    # Fills an empty folder with state that still works when it is copied elsewhere.
    seed: Callable[[Path], None]
    serve: Callable[[Path, int], AbstractContextManager[object]]
    # The actions on one set of records, 0 or 1. None depends on another, apart from signing in.
    actions: Callable[[int], list[Action]]
    holds: Callable[[Path, str], bool] = sqlite_holds


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def run(folder: Path, *command: str | Path, **env: str) -> str:
    """Runs a command to its end, with what a seed needs to know in its environment."""
    env |= {"NAMES": " ".join(NAMES), "PASSWORD": PASSWORD}
    done = subprocess.run(
        [*NICE, *command], cwd=folder, env=os.environ | env, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def accepts(address: int | Path) -> bool:
    if isinstance(address, int):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", address)) == 0
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(address)) == 0


@contextmanager
def server(folder: Path, address: int | Path, *command: str | Path, **env: str) -> Iterator[None]:
    """Runs a command that listens on a port or a Unix socket, and ends it with its workers."""
    log = folder / f"{Path(command[0]).name}.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [*NICE, *command],
            cwd=folder,
            env=os.environ | env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=0,
        )
    try:
        deadline = time.monotonic() + START_SECONDS
        while not accepts(address):
            if process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"{command[0]} did not start:\n{log.read_text()}")
            time.sleep(0.05)
        yield
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGTERM)
            process.wait()


def php(folder: Path, port: int, root: str | Path, **env: str) -> AbstractContextManager[None]:
    command = ["php", "-d", "opcache.enable_cli=1", "-d", f"session.save_path={folder}"]
    command += ["-S", f"127.0.0.1:{port}", "-t", str(root)]
    return server(folder, port, *command, PHP_CLI_SERVER_WORKERS="3", **env)


def seeded(app: App) -> Path:
    """The app's seeded state, which is made again when one of its seed files changes."""
    sources = b"".join(file.read_bytes() for file in sorted(SEEDS.glob(f"{app.name}*")))
    kept = CACHE / f"seeds/{app.name}-{hashlib.sha256(sources).hexdigest()[:12]}"
    if not kept.exists():
        print(f"{app.name}: seeding", file=sys.stderr)
        partial = kept.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        with TemporaryDirectory() as scratch:
            app.seed(Path(scratch))
            shutil.copytree(scratch, partial, symlinks=True)
        partial.rename(kept)
    return kept


@contextmanager
def running(app: App) -> Iterator[tuple[str, Callable[[str], bool]]]:
    """Serves a fresh copy. Yields its URL, and a test of a SQL condition on its database."""
    with TemporaryDirectory(prefix=f"{app.name}-") as scratch:
        folder = Path(scratch)
        shutil.copytree(seeded(app), folder, symlinks=True, dirs_exist_ok=True)
        port = free_port()
        with app.serve(folder, port):
            yield f"http://127.0.0.1:{port}", lambda condition: app.holds(folder, condition)
