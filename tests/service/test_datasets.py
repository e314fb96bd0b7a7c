"""Uploaded tables: whose they are, and how long they last."""

import time

import pytest

from tests.service.harness import PATIENCE, Api, eventually
from tests.service.models import request

CSV = b"arm,y,n\nold,3,10\nnew,7,12\n"
KEYS = "a" * 16, "b" * 16


def upload(api, content=CSV, **options):
    return api.post("/v1/datasets", content=content, params={"wait": PATIENCE, **options})


def on(dataset_id, **data):
    code = "y ~ binomial(n, p[arm]); p[levels(arm)] ~ beta(a, 1)"
    return request(code, {"a": 1, **data}, method="auto") | {"dataset": dataset_id}


def means(rows):
    return {row["name"]: row["mean"] for row in rows}


def test_data_add_to_a_dataset_and_replace_its_columns(api):
    dataset = upload(api).json()
    assert (dataset["rows"], [column["type"] for column in dataset["columns"]]) == (2, ["text", "number", "number"])
    assert api.get(f"/v1/datasets/{dataset['id']}").json() == dataset
    assert api.post("/v1/datasets", files={"file": ("arms.csv", CSV)}).json() == dataset
    fit = api.fit(on(dataset["id"], a=2, n=[17, 27]))
    assert means(fit["summary"]) == pytest.approx({"p[old]": 5 / 20, "p[new]": 9 / 30})


def test_options_and_faults_in_a_file(api):
    assert upload(api, missing="7").json()["columns"][1]["missing"] == 1
    assert upload(api, b"").status_code == upload(api, encoding="zlib").status_code == 422
    assert api.post("/v1/datasets", files={"a": CSV, "b": CSV}).status_code == 400
    for kind in ("multipart/form-data", "multipart/form-data; boundary=x"):
        assert api.post("/v1/datasets", content=CSV, headers={"Content-Type": kind}).status_code == 400


def test_a_deleted_dataset_lasts_as_long_as_its_fits(api, shared):
    content = CSV + b"third,1,4\n"
    dataset_id = upload(api, content).json()["id"]
    fit_id, path = api.fit(on(dataset_id))["id"], f"/v1/datasets/{dataset_id}"
    assert api.post("/v1/models/check", json=on(dataset_id)).status_code == 200
    assert [api.delete(path).status_code, api.delete(path).status_code, api.get(path).status_code] == [204, 404, 404]
    assert api.post_fit(on(dataset_id)).json()["errors"][0]["field"] == "dataset"
    assert shared.redis.exists(f"bayesd:table:{dataset_id}")
    assert upload(api, content).json()["id"] == api.get(path).json()["id"] == dataset_id
    api.delete(path)
    api.delete(f"/v1/fits/{fit_id}")
    assert not shared.redis.keys(f"*{dataset_id}*")


def test_owners_and_retention(serve):
    service = serve(api_keys=",".join(KEYS), retention_seconds=5)
    mine, theirs = (Api(service.url, headers={"X-API-Key": key}) for key in KEYS)
    dataset_id = upload(mine).json()["id"]
    path, uploaded = f"/v1/datasets/{dataset_id}", time.monotonic()
    fit_id = mine.fit(on(dataset_id))["id"]
    batch = mine.post("/v1/batches", json=on(dataset_id) | {"variations": [{}]}).json()
    own_id = theirs.fit(on(upload(theirs).json()["id"]))["id"]
    assert theirs.post_fit(on(dataset_id)).status_code == 422
    assert theirs.post("/v1/comparisons", json={"fits": [own_id, fit_id]}).status_code == 404
    for other in (path, f"/v1/batches/{batch['id']}", f"/v1/fits/{batch['results'][0]['fit']}"):
        assert theirs.get(other).status_code == theirs.delete(other).status_code == 404
    while time.monotonic() < uploaded + 7:
        mine.fit(on(dataset_id))
        time.sleep(0.5)
    eventually(lambda: not service.redis.keys(f"*{dataset_id}*"))


def test_a_file_of_several_pieces_arrives_whole_and_leaves_nothing_behind(api, shared):
    rows = 700_001  # Both the file and the table are past two pieces, and end inside one.
    content = b"y\n" + b"".join(b"%d\n" % (1_000_000 + k) for k in range(rows))
    dataset = upload(api, content).json()
    assert upload(api, content).json() == dataset and dataset["rows"] == rows
    code = "m ~ normal(0, 1); z ~ normal(m, 1); misplaced = sum(y[k] != 999999 + k for k in 1:length(y)) + 0 * m"
    fit = api.fit(request(code, {"z": 0}, method="auto", draws=4) | {"dataset": dataset["id"]})
    assert means(fit["summary"])["misplaced"] == 0
    assert shared.redis.keys("bayesd:staged:*") == shared.redis.keys("bayesd:file:*") == []
    assert shared.redis.ttl(f"bayesd:table:{dataset['id']}") == -1
