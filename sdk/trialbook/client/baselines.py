"""Re-evaluating a baseline under the candidate's Version, without running its application."""

from trialbook.client.errors import Refused, TrialbookError
from trialbook.client.http import Client, Document
from trialbook.client.names import candidate_label, find_baseline, find_run, version_name
from trialbook.client.reporting import Reporter
from trialbook.client.waiting import await_evaluation, unfinished


def ready_baseline(
    client: Client, version: Document, name: str, run_id: str, wait: float, reporter: Reporter
) -> str:
    """Wait until the baseline is evaluated or re-evaluated, and return what to give the gate."""
    found = find_baseline(client, version, name, run_id, this_version=False)
    if found["run_id"] == (client.get(f"/runs/{run_id}")["original_id"] or run_id):
        # The gate takes a name's very first Run as its own baseline, but refuses that by id.
        return name
    compared: str | None = found["compared_id"] or _reevaluated(client, version, found, reporter)
    if compared is None:
        return name
    await_evaluation(client, unfinished(find_run(client, version, compared).trials), wait, reporter)
    return compared


def _reevaluated(
    client: Client, version: Document, found: Document, reporter: Reporter
) -> str | None:
    baseline = f"{candidate_label(found['candidate'])} ({found['run_id']})"
    name = version_name(version)
    request = {"version_id": version["id"], "if_absent": True}
    try:
        made = client.post(f"/runs/{found['run_id']}/reevaluations", request)
    except Refused as refusal:
        if refusal.code == "nothing_to_reevaluate":
            reporter.note(f"{baseline} saw none of the Cases of {name}.", "yellow")
            return None
        needed = f"{baseline} must first be re-evaluated under {name}."
        raise TrialbookError(f"{needed} {refusal}") from None
    reporter.note(f"Re-evaluating the stored responses of {baseline} under {name}.")
    return str(made["run"]["id"])
