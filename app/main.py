"""The application: middleware, routes and error handling, assembled."""

import contextlib
from collections.abc import AsyncIterator
from importlib.metadata import version

from fastapi import FastAPI
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware

from app import errors, web
from app.access import Access
from app.config import ApiConfig
from app.document import complete_document
from app.observe import Observe
from app.routes import analyses, batches, comparisons, datasets, events, fits, models, operations
from worker.client import JobClient

DESCRIPTION = """Post a model and data; get a posterior.

Anything that computes takes `wait`. It answers 200 as soon as there is a result, or else 202 with `Retry-After`.
Sending the same request again joins the same job. Errors are RFC 9457 problem objects."""


def create_app(config: ApiConfig, jobs: JobClient | None = None) -> FastAPI:
    """Without `jobs`, the application can only describe itself."""

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, object]]:
        assert jobs is not None
        async with jobs.connected():
            yield {"jobs": jobs, "config": config}

    cors = Middleware(
        CORSMiddleware,
        allow_origins=config.cors_origins,
        allow_methods=["GET", "POST", "DELETE"],
        allow_headers=["Authorization", "X-API-Key", "X-Request-ID", "Content-Encoding", "Last-Event-ID"],
        expose_headers=["Retry-After", "Location", "X-Request-ID"],
    )
    app = FastAPI(
        title="bayesd",
        version=version("bayesd"),
        description=DESCRIPTION,
        lifespan=lifespan,
        middleware=[Middleware(Observe), *([cors] if config.cors_origins else []), Middleware(Access, config)],
        exception_handlers=errors.HANDLERS,
        generate_unique_id_function=lambda route: route.name,
        redirect_slashes=False,
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    for module in (analyses, fits, events, comparisons, batches, datasets, models, operations):
        app.include_router(module.router)
    web.add_pages(app)
    complete_document(app)
    return app
