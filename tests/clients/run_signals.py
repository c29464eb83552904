"""run_signals.py: prints the signals that it gets.
run_signals.py CMD...: runs CMD on a terminal, types Ctrl-C once it is ready, prints the screen."""

import contextlib
import os
import pty
import signal
import sys

if sys.argv[1:]:
    pid, terminal = pty.fork()
    if pid == 0:
        os.execv(sys.argv[1], sys.argv[1:])
    screen = b""
    while b"\n" not in screen.partition(b"terminal: ")[2]:
        screen += os.read(terminal, 4096)
    os.write(terminal, b"\x03")
    with contextlib.suppress(OSError):
        while more := os.read(terminal, 4096):
            screen += more
    print(screen.decode())
else:
    wanted = {signal.SIGINT, signal.SIGTERM}
    signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
    print("terminal:", all(map(os.isatty, (0, 1, 2))), flush=True)
    got = [signal.sigwait(wanted)]
    while again := signal.sigtimedwait(wanted, 1):
        got.append(again.si_signo)
    print("got", " ".join(signal.Signals(each).name for each in got) + ".")
