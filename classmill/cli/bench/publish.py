"""`classmill bench publish`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from classmill.cli import flags, options
from classmill.cli.bench.export import make_bundle
from classmill.cli.publish import upload


def publish(
    settings: Annotated[flags.StoreSettings, flags.OPT_OUT],
    benchmark: options.BenchmarkArgument,
    repository: options.HubArgument,
    allow_licenses: options.AllowLicenseOption = None,
    allow_secrets: options.AllowSecretOption = None,
    private: options.PrivateOption = False,
    dry_run: options.UnsentOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Upload a benchmark's bundle to the Hugging Face Hub, in one tagged commit."""
    from classmill.bundles.publishing import contents_of
    from classmill.release.publishing import check_repository, require_token

    check_repository(repository)
    if not dry_run:
        require_token()
    with TemporaryDirectory(prefix="classmill-") as scratch:
        folder = Path(scratch, "bundle")
        summary = make_bundle(settings, benchmark, folder, allow_licenses, allow_secrets)
        contents = contents_of(folder)
        del summary["path"]
        summary["tag"] = contents.tag
        upload(benchmark, summary, repository, contents, private, dry_run, as_json)
