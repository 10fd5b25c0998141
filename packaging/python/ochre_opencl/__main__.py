"""Starts the `ochre` command, which must stay beside the library."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores these, and the program under `ochre run` would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    os.execv(Path(__file__).with_name("ochre"), ["ochre", *sys.argv[1:]])


if __name__ == "__main__":
    main()
