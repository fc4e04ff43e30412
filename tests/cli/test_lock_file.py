"""Each copy of the files is merged against its own base, whoever holds it and however old it is."""

import pytest

from app.cli.revision import git_revision
from tests.support.api import case
from tests.support.checkouts import references

JUDGE = {"provider": "local", "model": "first"}


@pytest.mark.parametrize("copy", ["with its lock", "without its lock", "in CI"])
def test_a_second_checkout_replaces_nothing_that_the_first_pulled(api, project, ours, copy):
    second = ours.clone(CI="true" if copy == "in CI" else "")
    if copy == "without its lock":
        second.lock.unlink()
    project.publish("cases", [case("a", reference="fixed"), case("c", reference="3")])
    ours.pull()
    ours.cli.within("apply")
    assert second.apply() == {("cases", "kept"): ["a", "c"]}
    second.references["a"] = "mine"
    assert 'theirs: "fixed"' in second.refused()


def test_ones_own_edits_in_two_checkouts_are_both_kept(api, ours):
    second = ours.clone()
    ours.references |= {"a": "first", "c": "3"}
    ours.apply()
    second.references["b"] = "second"
    second.apply()
    assert references(api, second.version) == {"a": "first", "b": "second", "c": "3"}
    second.references["a"] = "second"
    assert 'theirs: "first"' in second.refused()


def test_a_teammate_goes_on_from_the_lock_but_undoes_nothing_unseen(api, checkout, ours):
    for reference in ("revised", "again"):
        ours.references["a"] = reference
        ours.apply()
    (mate := checkout()).references = {"a": "mate's"}
    mate.lock.write_bytes(ours.lock.read_bytes())
    assert mate.apply() == {("cases", "changed"): ["a"], ("cases", "kept"): ["b"]}
    ours.lock.write_bytes(mate.lock.read_bytes())
    assert ours.apply() == {("cases", "kept"): ["a"]}


def test_an_idle_apply_leaves_the_lock_alone(checkout, ours):
    written = ours.lock.read_bytes()
    (mate := checkout()).lock.write_bytes(written)
    for each in (ours, mate, mate):
        each.apply()
        each.pull()
        assert each.lock.read_bytes() == written
    ours.references["a"] = "edited"
    ours.apply("--dry-run")
    assert ours.lock.read_bytes() == written


@pytest.mark.parametrize("has_lock", [True, False])
@pytest.mark.parametrize("minutes_apart", [0, 1])
def test_ci_goes_on_from_its_last_commit_and_an_old_one_undoes_nothing(
    api, checkout, has_lock, minutes_apart
):
    repository, jobs = checkout(), []
    if has_lock:
        repository.apply()
    commits = [{"a": "1", "b": "2"}, {"a": "x", "b": "2", "c": "3"}, {"a": "y"}, {"a": "1"}]
    for number, held in enumerate(commits):
        repository.references = held
        repository.commit(number * minutes_apart)
        jobs.append(job := repository.clone(CI="true"))
        job.apply()
        assert references(api, job.version) == held
        assert job.lock.exists() == has_lock
        for old in jobs[:-1]:
            old.apply()
            assert old.version == job.version


def test_a_commit_that_ci_reaches_late_replaces_nothing_newer(api, checkout):
    repository, jobs = checkout(), []
    for minute, reference in enumerate(["1", "late", "newest"]):
        repository.references["a"] = reference
        repository.commit(minute)
        jobs.append(repository.clone(CI="true"))
    jobs[0].apply()
    jobs[2].apply()
    assert 'theirs: "newest"' in jobs[1].refused()


@pytest.mark.parametrize("is_tracked", [True, False])
def test_a_lock_that_git_carries_to_another_branch_is_not_believed(api, ours, is_tracked):
    ours.commit(paths="." if is_tracked else "benchmark.yaml")
    ours.git("switch", "--create", "feature")
    ours.references["c"] = "3"
    ours.commit(1, "benchmark.yaml")
    ours.apply()
    ours.git("switch", "main")
    del ours.references["c"]
    assert ours.apply() == {("cases", "kept"): ["c"]}


def test_both_sides_of_a_git_conflict_and_other_servers_lines_can_stay(api, ours):
    first = ours.lock.read_text().splitlines()[-1]
    ours.references["c"] = "3"
    ours.apply()
    second, foreign = ours.lock.read_text().splitlines()[-1], "base_0123"
    lines = ["<<<<<<< HEAD", second, "=======", first, ">>>>>>> other", foreign]
    ours.lock.write_text("\r\n".join(lines), "utf-8-sig")
    del ours.references["c"]
    assert ours.apply() == {("cases", "removed"): ["c"]}
    kept = [line for line in ours.lock.read_text().splitlines() if not line.startswith("#")]
    assert (len(kept), kept[0]) == (2, foreign)


def test_with_no_base_a_revised_judge_is_not_replaced_unasked(api, project, checkout, ours):
    ours.declared["judge"] = JUDGE
    ours.apply()
    api.post(f"{project.path}/benchmarks/main/versions", {"judge": JUDGE | {"model": "second"}})
    (new := checkout()).declared["judge"] = JUDGE
    assert "second" in new.refused()


def test_a_rewritten_lock_is_no_change_to_the_candidate(ours, monkeypatch):
    ours.references["a"] = "edited"
    ours.commit()
    ours.apply()
    monkeypatch.chdir(ours.cli.home)
    assert "dirty" not in git_revision()
    ours.cli.write("benchmark.yaml", "changed")
    assert "dirty" in git_revision()
