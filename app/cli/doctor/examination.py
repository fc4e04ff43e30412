"""Choosing what to try, trying it, and printing what was found."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from pydantic import ValidationError

from app.adapters.embedded import EmbeddedError
from app.adapters.embedded.inspecting import require_usable, running_urls
from app.cli import output
from app.cli.doctor import servers
from app.cli.doctor.findings import Finding, Part, Status
from app.cli.doctor.providers import try_provider
from app.cli.doctor.sign_in import try_sign_in
from app.cli.errors import CommandError
from app.cli.hosting import own_servers, read_settings
from app.domain.benchmarks.versions import JudgeSettings
from app.domain.plurals import counted
from app.settings import Settings
from trialbook.client.text import one_line

_STYLES: dict[Status, str] = {"ok": "green", "note": "", "untried": "yellow", "fault": "red"}
_STORE = {Part.DATABASE, Part.QUEUE, Part.WORKER}


def examine(
    data_dir: Path, parts: Collection[Part], models: Sequence[str], seconds: float
) -> list[Finding]:
    try:
        settings = read_settings()
    except CommandError as error:
        return [Finding("settings", "fault", f"{str(error).rstrip('.')}. Nothing else was tried.")]
    named = [_judge(model, settings) for model in models]
    with ExitStack() as stack:
        urls, findings = None, []
        try:
            if _STORE.isdisjoint(parts):
                pass
            elif settings.database_url or settings.redis_url:
                urls = own_servers(settings)
            else:
                require_usable(data_dir)
                if not (urls := stack.enter_context(running_urls(data_dir))):
                    findings.append(servers.describe_stopped(data_dir))
        except CommandError as error:
            findings.append(Finding("settings", "fault", str(error)))
        except EmbeddedError as error:
            findings.append(Finding(Part.DATABASE, "fault", str(error)))
        return findings + asyncio.run(_try_all(settings, urls, parts, named, seconds))


def _judge(name: str, settings: Settings) -> JudgeSettings:
    provider, _, model = name.partition("/")
    if provider not in settings.providers:
        known = ", ".join(settings.providers) or "none"
        raise CommandError(f"--model names no provider of TRIALBOOK_PROVIDERS, which has {known}.")
    try:
        return JudgeSettings(provider=provider, model=model)
    except ValidationError:
        raise CommandError(f"Write --model as {provider}/MODEL.") from None


async def _try_all(
    settings: Settings,
    urls: tuple[str, str] | None,
    parts: Collection[Part],
    named: Sequence[JudgeSettings],
    seconds: float,
) -> list[Finding]:
    """Take two rounds, since the workers' queues and the judges are named in the database."""
    findings, later, judges = [], [], {}
    if urls:
        (database, inspection), queue = await asyncio.gather(
            servers.try_database(urls[0], seconds), servers.try_queue(urls[1], seconds)
        )
        findings = [finding for finding in (database, queue) if finding.subject in parts]
        judges = inspection.judges if inspection else {}
        if Part.WORKER in parts:
            later.append(servers.try_worker(urls[1], inspection, queue, seconds))
    if Part.SANDBOX in parts:
        later.append(servers.try_sandbox(seconds))
    if Part.PROVIDERS in parts:
        for name, provider in settings.providers.items():
            asked = [try_provider(name, provider, j, seconds) for j in named if j.provider == name]
            later += asked or [try_provider(name, provider, judges.get(name), seconds)]
    if Part.SIGN_IN in parts and settings.oidc:
        later.append(try_sign_in(settings.oidc, seconds))
    findings += await asyncio.gather(*later)
    return findings + (_unconfigured(settings, judges) if Part.PROVIDERS in parts else [])


def _unconfigured(settings: Settings, judges: Mapping[str, JudgeSettings]) -> list[Finding]:
    if absent := sorted(judges.keys() - settings.providers.keys()):
        message = (
            f"Versions name {', '.join(absent)} for their judge, which TRIALBOOK_PROVIDERS lacks "
            "here. Run the doctor with the workers' settings, or add it if they are still used."
        )
    elif not settings.providers:
        message = "TRIALBOOK_PROVIDERS names none. Checks need none, but the AI judge does."
    else:
        return []
    return [Finding(Part.PROVIDERS, "note", message)]


def report(findings: Sequence[Finding], *, as_json: bool) -> int:
    """Print the findings, and return the exit code."""
    statuses = [finding.status for finding in findings]
    faults, untried = statuses.count("fault"), statuses.count("untried")
    if as_json:
        output.print_json([finding._asdict() for finding in findings])
    else:
        width = max((len(finding.subject) for finding in findings), default=0)
        for subject, status, message in findings:
            output.say(f"{status:7}  {subject:{width}}  {one_line(message)}", _STYLES[status])
        summary = f"Found {counted(faults, 'fault') if faults else 'no fault'}."
        output.note(
            summary + (f" {counted(untried, 'part')} could not be tried." if untried else "")
        )
    return 1 if faults else 3 if untried else 0
