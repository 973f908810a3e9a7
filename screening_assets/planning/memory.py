"""Handing freed memory back to the system between steps."""

import ctypes
import sys

import pyarrow as pa


def release_freed_memory() -> None:
    """Allocators keep what each thread has freed for that thread, so one step's peak would add to the next one's."""
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and hasattr(library := ctypes.CDLL(None), "malloc_trim"):
        library.malloc_trim(0)
