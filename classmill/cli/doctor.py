"""`classmill doctor`."""

from typer import Exit

from classmill.cli import flags, options, output


def doctor(settings: flags.StoreSettings, as_json: options.JsonOption = False) -> None:
    """Check git, the store, Prefect, the sandboxes and the extras, and say how to mend each."""
    from classmill.cli.doctor_checks import FAULT, examine

    def try_prefect() -> str:
        from classmill.flows.server import prefect_server

        with prefect_server() as server:
            server.wait_until_ready()
            return "a server starts" if server.state else f"the server at {server.ui_url} answers"

    findings = []
    for finding in examine(settings, try_prefect):
        findings.append(finding)
        if not as_json:
            output.say(f"{finding.status:<7}{finding.check:<12}{finding.found}")
            if finding.mend:
                output.say(f"{'':<19}{finding.mend}")
    passed = all(finding.status != FAULT for finding in findings)
    if as_json:
        output.print_json({"passed": passed, "checks": [one._asdict() for one in findings]})
    if not passed:
        raise Exit(output.EXIT_FAILED)
