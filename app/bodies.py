"""Reading a request's body within the size limits."""

import asyncio
import gzip
import io
import zlib
from collections.abc import AsyncGenerator

from python_multipart.exceptions import FormParserError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from app.config import ApiConfig
from worker.problems import Code, ProblemError, refusal

PIECE_BYTES = 2**16  # Other requests get a turn after each.


def too_large(what: str, limit: int, setting: str) -> ProblemError:
    return refusal(Code.BODY_TOO_LARGE, f"{what} is larger than the limit of {limit:,} bytes ({setting}).")


def gunzip(body: bytes | bytearray, limit: int) -> bytes:
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(body)) as file:
            size = file.seek(limit + 1)  # Measures it without keeping it.
            if size > limit:
                raise too_large("The decompressed body", limit, "BAYESD_MAX_DECOMPRESSED")
            file.rewind()
            return file.read(size)
    except (OSError, EOFError, zlib.error) as error:
        raise refusal(Code.UNREADABLE_BODY, f"The body is not valid gzip: {error}.") from None


async def read_body(request: Request, config: ApiConfig) -> bytes | bytearray:
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip"):
        raise refusal(Code.UNSUPPORTED_ENCODING, "Send the body as it is, or with `Content-Encoding: gzip`.")
    declared, body = int(request.headers.get("content-length", 0)), bytearray()
    if declared <= config.max_body:
        async for piece in request.stream():
            body += piece
            if len(body) > config.max_body:
                break
    if max(declared, len(body)) > config.max_body:
        raise too_large("The body", config.max_body, "BAYESD_MAX_BODY")
    return await asyncio.to_thread(gunzip, body, config.max_decompressed) if encoding == "gzip" else body


async def read_file(request: Request, config: ApiConfig) -> bytes | bytearray:
    """The body, or the one file in it if it is multipart."""
    body = await read_body(request, config)
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return body

    async def pieces() -> AsyncGenerator[bytes]:
        for at in range(0, len(body), PIECE_BYTES):
            yield bytes(body[at : at + PIECE_BYTES])
            await asyncio.sleep(0)

    advice = "Send one file and no other part. Options go in the query string."
    try:
        form = await MultiPartParser(request.headers, pieces(), max_files=1, max_fields=0).parse()
    except (MultiPartException, FormParserError, LookupError) as error:
        raise refusal(Code.UNREADABLE_BODY, f"The multipart body cannot be read: {error} {advice}") from None
    try:
        for part in form.values():
            if isinstance(part, UploadFile):
                return await part.read()
    finally:
        await form.close()
    raise refusal(Code.UNREADABLE_BODY, f"The multipart body holds no whole file. {advice}")
