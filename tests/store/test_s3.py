import pytest

from tests.support.machine import free_port


@pytest.mark.parametrize(
    ("variable", "value", "status", "named"),
    [
        ("CLASSMILL_STORE", "s3://no-such-bucket/x", 1, "NoSuchBucket"),
        ("CLASSMILL_STORE", "s3://A/x", 2, "invalid bucket name"),
        ("CLASSMILL_STORE", "gs://bucket/x", 2, "s3://bucket/prefix"),
        ("CLASSMILL_S3_ACCESS_KEY", "wrong", 1, "Check the access key"),
        ("CLASSMILL_S3_SECRET_KEY", "wrong-secret", 1, "Check the secret key"),
        ("CLASSMILL_S3_SECRET_KEY", "", 2, "needs keys"),
        ("CLASSMILL_S3_ENDPOINT", None, 1, "Is it running?"),
    ],
)
def test_a_wrong_setting_is_named_before_any_work(
    cli, minio, index, monkeypatch, variable, value, status, named
):
    minio.new_store(monkeypatch)
    monkeypatch.setenv(variable, f"http://127.0.0.1:{free_port()}" if value is None else value)
    errors = cli("build", "pypi:p", status=status).err
    assert named in errors and "wrong-secret" not in errors
    assert index.requests == []
