"""A pseudo-terminal of the run's own."""

import fcntl
import os
import secrets
import termios
from dataclasses import dataclass


def open_terminal(mode: int) -> tuple[int, int, str, list[int]]:
    """Its master, its slave and its path, and a window size by which a program can tell it from any other."""
    master, slave = os.openpty()
    os.fchmod(slave, mode)
    size = [10_000 + secrets.randbelow(20_000) for _ in range(2)]
    termios.tcsetwinsize(master, (size[0], size[1]))
    return master, slave, os.ttyname(slave), size


def input_can_be_pushed() -> bool:
    """Linux 6.2 and later can keep TIOCSTI for the administrator."""
    try:
        with open("/proc/sys/dev/tty/legacy_tiocsti") as setting:
            return setting.read().strip() != "0"
    except FileNotFoundError:
        return True


@dataclass(frozen=True)
class ControllingTerminal:
    """The launcher is started as from a shell prompt."""

    path: str

    def enter(self) -> None:
        terminal = os.open(self.path, os.O_RDWR | os.O_NOCTTY)
        fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
        os.close(terminal)
