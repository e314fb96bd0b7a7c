"""Who may call: the Host, the Origin and the key, all checked before a body is read."""

import hashlib
import hmac
from urllib.parse import urlsplit

from pydantic import SecretStr
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from app.config import ApiConfig, is_loopback
from app.errors import problem_response
from app.web import STATIC
from worker.problems import Code, ProblemError, refusal

OPEN_PATHS = {"/", "/healthz", "/readyz", "/docs", "/openapi.json"}
LOCAL_OWNER = "local"


def fingerprint(key: bytes) -> str:
    """Stands for a key in comparisons, and as the owner of its jobs."""
    return hashlib.sha256(b"bayesd owner " + key).hexdigest()[:32]


def fingerprints(*keys: SecretStr | None) -> list[str]:
    return [fingerprint(key.get_secret_value().encode()) for key in keys if key]


def host_name(authority: str) -> str:
    try:
        return urlsplit(f"//{authority}").hostname or ""
    except ValueError:
        return ""


class Access:
    def __init__(self, app: ASGIApp, config: ApiConfig) -> None:
        self.app, self.config = app, config
        self.owners = fingerprints(*config.api_keys)
        self.scrapers = fingerprints(config.metrics_key)
        # Behind keys, and with no list of names, the service may be reached under any.
        self.any_host = bool(self.owners) and not is_loopback(config.host) and not config.allowed_hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            headers = Headers(scope=scope)
            try:
                self.check_site(headers)
                if scope["path"] == "/metrics":
                    self.check_scraper(headers)
                elif scope["path"] not in OPEN_PATHS and not scope["path"].startswith(f"{STATIC}/"):
                    scope["state"]["owner"] = identify(headers, self.owners) if self.owners else LOCAL_OWNER
            except ProblemError as error:
                return await problem_response(error.problem)(scope, receive, send)
        return await self.app(scope, receive, send)

    def check_site(self, headers: Headers) -> None:
        """Loopback is not authentication: any web page can post to it, or rebind its own name to it."""
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        name = host_name(host)
        if not (self.any_host or name in self.config.allowed_hosts or is_loopback(name)):
            raise refusal(Code.FORBIDDEN, "This Host is not served. Add its name to BAYESD_ALLOWED_HOSTS.")
        if origin is not None and origin not in (f"http://{host}", f"https://{host}", *self.config.cors_origins):
            raise refusal(Code.FORBIDDEN, "This Origin may not call the service. Add it to BAYESD_CORS_ORIGINS.")

    def check_scraper(self, headers: Headers) -> None:
        """Metrics count everyone's jobs, so a key for fits does not open them."""
        if self.scrapers:
            identify(headers, self.scrapers)
        elif self.owners:
            raise refusal(Code.FORBIDDEN, "With API keys in use, metrics need a key of their own: BAYESD_METRICS_KEY.")


def identify(headers: Headers, known: list[str]) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    key = token.strip() if scheme.lower() == "bearer" else headers.get("x-api-key", "")
    offered = fingerprint(key.encode("latin-1"))
    if not sum(hmac.compare_digest(offered, candidate) for candidate in known):  # All of them, in constant time.
        raise refusal(Code.UNAUTHORIZED, "Send a valid key as `Authorization: Bearer KEY` or `X-API-Key: KEY`.")
    return offered
