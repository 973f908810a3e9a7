"""`python -m screening_assets.defs.webserver ...` is Dagster's web server, which also shows the study's report."""

import os
from pathlib import Path
from typing import Any

from dagster_webserver import app, cli
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route

from screening_assets.defs.names import Names

# The sandbox keeps the page's scripts from the Dagster UI, which has the same address.
_HEADERS = {
    "Content-Security-Policy": "sandbox allow-scripts allow-downloads allow-modals",
    "Cache-Control": "no-cache",
}


def _report(request: Any) -> Response:
    path = Path(os.environ["SCREENING_STUDY"]) / "results" / "report.html"
    return FileResponse(path, headers=_HEADERS) if path.is_file() else PlainTextResponse("No report yet.", 404)


class _WithReport(app.DagsterWebserver):
    def build_routes(self) -> list[Any]:
        return [Route(Names(os.environ["SCREENING_PREFIX"]).report_url, _report), *super().build_routes()]


if __name__ == "__main__":
    # Dagster has no setting for further routes, and a browser follows no link from a web page to a file.
    app.DagsterWebserver = _WithReport  # type: ignore[misc]
    cli.main()
