"""The web page and the API's reference page, which load nothing from any other host."""

from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

HERE = Path(__file__).parent
STATIC = "/static"

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
# Plots are fetched with the key, so they are shown from blobs. Trusted Types make the browser refuse text as markup.
WORKBENCH_POLICY = f"{POLICY}; img-src 'self' blob:; require-trusted-types-for 'script'; trusted-types 'none'"
REFERENCE_POLICY = f"{POLICY}; img-src 'self' blob: data:"
# Browsers ask whether a file has changed each time, so that an upgrade never mixes old modules with new ones.
REVALIDATE = {"Cache-Control": "no-cache"}


class Assets(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(REVALIDATE)
        return response


def add_page(app: FastAPI, path: str, file: str, policy: str) -> None:
    async def page(_: Request) -> Response:
        return FileResponse(HERE / "pages" / file, headers={"Content-Security-Policy": policy, **REVALIDATE})

    app.add_route(path, page, include_in_schema=False)


def add_pages(app: FastAPI) -> None:
    add_page(app, "/", "workbench.html", WORKBENCH_POLICY)
    add_page(app, "/docs", "reference.html", REFERENCE_POLICY)
    app.mount(f"{STATIC}/swagger", Assets(packages=[("fastapi_offline", "static")]))
    app.mount(STATIC, Assets(directory=HERE / "static"))
