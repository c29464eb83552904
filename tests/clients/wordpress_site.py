"""Debian's WordPress with one draft. Prints its address, then its data for each line read."""

import getpass
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

folder = Path(sys.argv[1])
site = folder / "site"
# Debian links some scripts from other packages, which `cp -L` follows.
site.mkdir()
for source in Path("/usr/share/wordpress").glob("[!.]*"):
    if source.name != "wp-content":
        subprocess.run(["cp", "-RL", source, site], check=True)
shutil.copytree("/usr/share/wordpress/wp-content/themes", site / "wp-content/themes")
shutil.copytree(Path(__file__).parent / "../fixtures/wordpress", site, dirs_exist_ok=True)

with socket.create_server(("127.0.0.1", 0)) as free:
    port = free.getsockname()[1]
os.environ["SITE_URL"] = f"http://127.0.0.1:{port}"
os.environ["PATH"] += ":/usr/sbin"


def serve(command, family, address):
    server = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sys.stderr)
    while server.poll() is None:
        with socket.socket(family) as probe:
            if probe.connect_ex(address) == 0:
                return server
        time.sleep(0.05)
    sys.exit(f"{command[0]} did not start")


(folder / "db/wordpress").mkdir(parents=True)
database = serve(
    [
        "mariadbd",
        "--no-defaults",
        "--skip-networking",
        "--skip-grant-tables",
        "--innodb-log-file-size=8M",
        f"--user={getpass.getuser()}",
        f"--datadir={folder}/db",
        f"--socket={folder}/db.sock",
    ],
    socket.AF_UNIX,
    f"{folder}/db.sock",
)
subprocess.run(["php", site / "install.php"], check=True, stdout=sys.stderr)
web = serve(["php", "-S", f"127.0.0.1:{port}", "-t", site], socket.AF_INET, ("127.0.0.1", port))

print(os.environ["SITE_URL"])
for _ in sys.stdin:
    print(subprocess.check_output(["php", site / "data.php"], text=True))
for server in (web, database):
    server.kill()
    server.wait()
