"""The work done on single curve files. It is the same in this process, in another and on a Dask worker."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from screening_assets.study.records import content_hash


def inspect_curves(files: Sequence[tuple[str, Path]]) -> pd.DataFrame:
    """Each curve file's hash, and what its header says of each curve."""
    from screening_assets.ingest.curves import describe_file

    rows = []
    for source, path in files:
        described = describe_file(path)
        # A file past the limits is refused at once, not after reading it all.
        digest = None if described[0]["status"] == "too_large" else content_hash(path)
        facts = {"source": source, "content_hash": digest, "size_bytes": path.stat().st_size}
        rows += [row | facts for row in described]
    return pd.DataFrame(rows)


def fit_curves(files: Sequence[tuple[str, Path]], *, options: Any) -> pd.DataFrame:
    """The Maxwell fit of every hold in each file."""
    from screening_assets.mechanics import fit_file

    return pd.DataFrame([row | {"source": source} for source, path in files for row in fit_file(path, options)])
