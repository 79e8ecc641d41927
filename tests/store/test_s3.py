"""What real S3 stores and policies do that moto by itself does not."""

import traceback

import pytest

from steadyreel.store import s3
from steadyreel.store.places import Place
from tests.scripted import Night


@pytest.fixture
def intercept(monkeypatch, s3_endpoint):
    """Puts `answer(send, operation, arguments)` between steadyreel and the server."""

    def intercept(answer):
        send = s3.filesystem().call_s3
        monkeypatch.setattr(s3.filesystem(), "call_s3", lambda operation, **asked: answer(send, operation, asked))

    return intercept


def test_an_empty_page_is_not_the_end(bucket, intercept):
    folder = Place.of(bucket) / "in"
    for name in ("a/skipped.mp4", "b/kept.mp4"):
        (folder / name).write_bytes(b"x")

    def empty_page_before_each(send, operation, asked):
        if not (token := asked.pop("ContinuationToken", "")).startswith("after-empty:"):
            token = f"after-empty:{token}:{asked.get('StartAfter', '')}"
            return {"IsTruncated": True, "NextContinuationToken": token}
        _, token, after = token.split(":", 2)
        position = {"ContinuationToken": token} if token else {"StartAfter": after}
        return send(operation, **asked | position | {"MaxKeys": 1})

    intercept(empty_page_before_each)
    assert folder.is_folder()
    assert [entry.name for entry in folder.list(lambda name: name == "a")] == ["b/kept.mp4"]


def test_a_policy_may_allow_only_the_two_prefixes(bucket, intercept, tmp_path):
    def policy(send, operation, asked):
        if not asked.get("Prefix", asked.get("Key")).startswith(("uploads/", "out/")):
            raise PermissionError("Access Denied")
        try:
            return send(operation, **asked)
        except FileNotFoundError:  # S3 admits that a key is missing only to those who may list the whole bucket
            raise PermissionError("Forbidden") from None

    night = Night(bucket, tmp_path / "diary", in_process=True)
    night.upload({"a.mp4": "x", "b.mp4": "x"})
    intercept(policy)
    assert night.run(night.uploads / "*.mp4").counts == {"stabilized": 2}
    night.delete("a.mp4")
    assert night.run(prune=True).pruned == 1


def test_objects_get_their_content_type(bucket, tmp_path):
    types = {"a.MOV.mp4": "video/mp4", "a.mp4.mkv": "video/x-matroska", "a.3gp": "video/3gpp"}
    for name in types:
        (tmp_path / "finished").touch()
        Place(f"{bucket}/{name}").publish(tmp_path / "finished")
    Place(f"{bucket}/report.html").write_bytes(b"")
    types["report.html"] = "text/html; charset=utf-8"
    assert {name: s3.filesystem().info(f"{bucket}/{name}")["ContentType"] for name in types} == types


def test_another_store_is_sent_no_checksum_headers_and_the_region_is_signed(bucket, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "eu-north-1")
    sent = []
    s3.filesystem().connect().meta.events.register("before-send.s3", lambda request, **_: sent.append(request.headers))
    Place(f"{bucket}/a").write_bytes(b"x")
    assert "/eu-north-1/s3/" in str(sent[0]["Authorization"])
    assert [name for name in sent[0] if "checksum" in name.lower() or "trailer" in name.lower()] == []


@pytest.mark.parametrize("typo", ["me:hunter2@127.0.0.1", "http:/me:hunter2@127.0.0.1"])
def test_a_mistyped_endpoint_is_an_error_without_its_password(monkeypatch, typo):
    monkeypatch.setenv("AWS_ENDPOINT_URL", typo)  # botocore refuses it before any request
    s3.filesystem().clear_instance_cache()
    with pytest.raises(OSError, match="check AWS_ENDPOINT_URL") as refusal:
        Place("s3://bucket/a").stat()
    s3.filesystem().clear_instance_cache()
    assert "hunter2" not in "".join(traceback.format_exception(refusal.value))
