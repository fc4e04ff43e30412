"""The diff, the axes and the figures."""

from hypothesis import given, settings
from hypothesis import strategies as st

from app.console.excerpts import part_of, turns_of
from app.console.plots import Axis
from app.console.text_diff import diff
from app.console.wording import amount, percent, points

quick = settings(max_examples=200, derandomize=True, deadline=None, database=None)
words = st.lists(st.sampled_from(["a ", "b ", "c "]), max_size=12)


def side(pieces, without):
    return "".join(text for mark, text in pieces if mark != without)


def longest_common(old, new):
    row = [0] * (len(new) + 1)
    for word in old:
        above, row = row, [0]
        for j, other in enumerate(new):
            row.append(above[j] + 1 if word == other else max(above[j + 1], row[j]))
    return row[-1]


@quick
@given(st.text(), st.text())
def test_a_diff_holds_both_texts(before, after):
    pieces = diff(before, after)
    assert (side(pieces, "added"), side(pieces, "removed")) == (before, after)


@quick
@given(words, words)
def test_a_diff_keeps_as_many_words_as_it_can(old, new):
    kept = "".join(text for mark, text in diff("".join(old), "".join(new)) if mark == "same")
    assert len(kept.split()) == longest_common(old, new)


def test_a_long_text_is_compared_by_sentences():
    same = "".join(f"This is sentence {n} of many.\n" for n in range(3000))
    assert diff(f"One.\n{same}Two.", f"Uno.\n{same}Dos.") == [
        ("removed", "One.\n"),
        ("added", "Uno.\n"),
        ("same", same),
        ("removed", "Two"),
        ("added", "Dos"),
        ("same", "."),
    ]


@quick
@given(st.lists(st.floats(-1e6, 1), min_size=1))
def test_an_axis_holds_its_values_between_a_few_ticks(values):
    axis = Axis.over([values, None])
    assert 2 <= len(axis.ticks) <= 7
    assert all(0 <= float(axis.x(value).removesuffix("%")) <= 100 for value in values)


def test_rounding_never_claims_all_or_nothing():
    shown = [percent(value) for value in (None, 0, 0.00001, 0.5, 0.99999, 1)]
    assert shown == ["\N{EM DASH}", "0%", "<0.1%", "50%", ">99.9%", "100%"]


def test_a_small_figure_keeps_a_digit_and_gets_no_exponent():
    assert [points(v) for v in (0, 0.00001, -0.25)] == ["0", "+0.001", "\N{MINUS SIGN}25.0"]
    assert [amount(v) for v in (0, 0.00002, 0.1234, 1234)] == ["0", "0.00002", "0.123", "1,234.00"]


def test_a_long_chat_keeps_its_first_turn_and_its_latest():
    chat = [{"role": "user", "content": f"{n:800}"} for n in range(600)]
    assert turns_of({"messages": chat}, 10**6) == (chat, 0)
    assert turns_of(chat, 5000) == ([chat[0], *chat[-5:]], 594)
    assert turns_of([{"name": "count"}], 5000) is None


def test_a_part_that_does_not_exist_gives_the_usual_one():
    shown = [part_of(asked, "abcde", 2, around=2).items for asked in ("3", "", "0", "9", "x")]
    assert shown == ["e", "cd", "cd", "cd", "cd"]
