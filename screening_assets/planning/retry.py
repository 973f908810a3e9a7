"""Riding out the short outages of network shares."""

import errno
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
PAUSES_S = (0.2, 1.0, 3.0)
_LASTING = {errno.ENOENT, errno.ENOTDIR, errno.ENOSPC, errno.EDQUOT, errno.EROFS}


def retrying(work: Callable[[], T]) -> T:
    """Call `work`, and again after a pause if the operating system reports an error that may pass."""
    for pause in PAUSES_S:
        try:
            return work()
        except OSError as error:
            if error.errno in _LASTING:
                raise
            time.sleep(pause)
    return work()
