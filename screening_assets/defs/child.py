"""`python -m screening_assets.defs.child MODULE ...` runs MODULE until its standard input closes.

That happens when the parent ends, even by `kill -9`, so no daemon is left to compete with the next one.
"""

import os
import runpy
import signal
import sys
import threading
import time

_GRACE_S = 5


def _interrupt_at_end_of_input() -> None:
    while os.read(0, 1):
        pass
    # The parent gave this process a group of its own, which also holds the runs that it started.
    os.killpg(os.getpid(), signal.SIGINT)
    time.sleep(_GRACE_S)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=_interrupt_at_end_of_input, daemon=True).start()
    sys.argv = sys.argv[1:]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
