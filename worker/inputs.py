"""The stored input of a job, as the library takes it."""

from typing import Any

import orjson

from bayesd import tables
from bayesd.errors import InputError
from bayesd.requests import lower, overlay
from worker.record import batch_item
from worker.run import Run
from worker.specs import BatchSpec


def parse(text: bytes, field: str = "data") -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:  # The API only skims large data.
        raise InputError(f"The {field} are not valid JSON: {error}.", field=field) from None


class Posted:
    """The request that started a fit, a check or a batch, with the columns of its dataset among the data."""

    def __init__(self, run: Run, job_id: str) -> None:
        spec, text = run.inputs(job_id, "spec", "data")
        self.spec = BatchSpec.model_validate_json(spec)  # It has the others' fields too.
        self.data, self.size = parse(text), len(text)
        if self.spec.dataset:
            stored = run.table(self.spec.dataset)
            self.data = overlay(tables.Table.from_bytes(stored).columns, self.data)
            self.size += len(stored)


class Request:
    """The model, data and settings of a fit or check. Those of a batch's item come from the batch."""

    def __init__(self, run: Run, job_id: str) -> None:
        item = batch_item(job_id)
        posted = Posted(run, item.batch if item else job_id)
        data, self.size = posted.data, posted.size
        if item:
            (text,) = run.variations(item.batch, item.number, item.number + 1)
            data, self.size = overlay(overlay({}, data), parse(text, "variations")), self.size + len(text)
        source = lower(posted.spec.model, data)
        self.arguments = source, source.data, posted.spec.settings
