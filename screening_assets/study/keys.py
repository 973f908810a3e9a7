"""Partition keys: names that are safe as file names and in Dagster, whatever the user typed."""

import hashlib
import re
import unicodedata

STUDY = "study"
"""The key of an asset that has one result for the whole study."""

_PLAIN = re.compile(r"[A-Za-z0-9]+(?:[-_][A-Za-z0-9]+)*")
_RESERVED_ON_WINDOWS = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)
_LONGEST = 60


def slug(name: str) -> str:
    """`name` where it is plain; else its letters and digits, then `--` and a hash, which no plain name has."""
    if len(name) <= _LONGEST and _PLAIN.fullmatch(name) and not _RESERVED_ON_WINDOWS.fullmatch(name):
        return name
    words = re.findall(r"[A-Za-z0-9]+", unicodedata.normalize("NFKD", name).replace("μ", "u"))
    digest = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:10]
    return f"{'-'.join(words)[:_LONGEST].strip('-') or 'x'}--{digest}"


def treatment_key(treatment: str) -> str:
    """The key of a treatment. Spellings that differ only in case or spacing are one treatment."""
    return slug(" ".join(treatment.split()).casefold())
