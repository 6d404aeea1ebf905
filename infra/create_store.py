"""Make the bucket that CLASSMILL_STORE names, and an empty store in it, unless they exist.

classmill itself never makes a bucket, so that a mistyped name is an error.
"""

from classmill.core.settings import load_settings
from classmill.store.s3 import BucketBackend
from classmill.store.store import Store


def main() -> None:
    backend = BucketBackend(load_settings())
    if not backend.client.bucket_exists(backend.bucket):
        backend.client.make_bucket(backend.bucket)
    Store(backend).commit(lambda _: None)
    print(f"{backend.location} is ready")


if __name__ == "__main__":
    main()
