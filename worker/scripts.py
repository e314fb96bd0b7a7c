"""The Lua program through which every change to the store is made, atomically."""

from importlib.resources import files
from typing import Any

import msgspec

from worker.record import FORMAT, PREFIX, key

BUCKET_SECONDS = (0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120, 600, 3600)

# Large values are written here in the same transaction as the call, which renames them: Lua would copy them.
# The transaction ends by deleting it, so that even a call that fails leaves nothing for another caller's.
# A full Redis refuses that write, and so new work, while `allow-oom` lets accepted work finish and deletions run.
INCOMING = key("incoming")
CHANGES = key("changes")  # Carries a job's id when it ends or is removed,
PROGRESS = " progress"  # and its id with this suffix at any other change.

SOURCE = "\n".join(
    [
        "#!lua flags=allow-oom,no-cluster",
        f"local FORMAT, PREFIX, INCOMING = {FORMAT}, '{PREFIX}', '{INCOMING}'",
        f"local CHANGES, PROGRESS = '{CHANGES}', '{PROGRESS}'",
        f"local BUCKET_SECONDS = {{{', '.join(map(str, BUCKET_SECONDS))}}}",
        *(
            (files("worker") / "lua" / f"{name}.lua").read_text()
            for name in ("common", "cache", "jobs", "batches", "nodes")
        ),
        "return commands[ARGV[1]](cjson.decode(ARGV[2]))",
    ]
)


def command(name: str, /, **arguments: Any) -> list[str | bytes]:
    """The script arguments that call `commands.<name>`. An argument that is None arrives as nil."""
    return [name, msgspec.json.encode({field: value for field, value in arguments.items() if value is not None})]
