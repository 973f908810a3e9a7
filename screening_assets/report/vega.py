"""The JavaScript that draws the figures in the browser, from the installed vl-convert."""

import contextlib
import gzip
import zlib
from functools import cache
from importlib import metadata

import platformdirs

from screening_assets import atomic


@cache
def vega_script() -> str:
    """Vega, Vega-Lite and Vega-Embed in one script. Bundling them takes seconds, so the user's cache keeps it."""
    path = platformdirs.user_cache_path("screening_assets") / f"vega-{metadata.version('vl-convert-python')}.js.gz"
    with contextlib.suppress(OSError, EOFError, zlib.error):
        if script := gzip.decompress(path.read_bytes()).decode():
            return script
    import vl_convert

    script = vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;")
    with contextlib.suppress(OSError):
        atomic.write_bytes(path, gzip.compress(script.encode(), 1))
    return script
