"""Scores as a table, in text and in HTML. Users' text stays text in both."""

from html import escape

from trialbook.client.http import Document
from trialbook.client.text import one_line
from trialbook.client.wording import figure, scored, span, unknowns

Rows = list[list[str]]


def score_rows(matrix: Document) -> Rows:
    """A heading, a row for each Rubric of a one-column matrix, and the total."""
    named = [(row["key"], row["cells"][0]) for row in matrix["items"]]
    named.append(("All Cases", matrix["columns"][0]["summary"]))
    rows = [
        ["Rubric", "Score", "95% interval", "Cases scored", "Unknown"],
        *(
            [key, figure(s["score"]), span(s["interval"]), scored(s), unknowns(s)]
            for key, s in named
        ),
    ]
    has_unknowns = any(row[-1] for row in rows[1:])
    if omitted := matrix["row_count"] - len(matrix["items"]):
        rows.insert(-1, [f"and {omitted:,} more", "", "", "", ""])
    return [list(map(one_line, row if has_unknowns else row[:-1])) for row in rows]


def text_table(title: str, rows: Rows, url: str, *, has_total: bool = True) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    head, *body = (
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()
        for first, *rest in rows
    )
    rule = "  ".join("-" * width for width in widths)
    if has_total:
        body.insert(-1, rule)
    return "\n".join([one_line(title), head, rule, *body, url])


def html_table(title: str, rows: Rows, url: str, *, has_total: bool = True) -> str:
    def line(row: list[str], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in row)}</tr>"

    head, *body = rows
    foot = f"<tfoot>{line(body.pop(), 'th')}</tfoot>" if has_total else ""
    # These classes keep a notebook from reading text between dollar signs as mathematics.
    return (
        '<table class="tex2jax_ignore mathjax_ignore">'
        f'<caption><a href="{escape(url)}" target="_blank">{escape(one_line(title))}</a></caption>'
        f"<thead>{line(head, 'th')}</thead>"
        f"<tbody>{''.join(line(row, 'td') for row in body)}</tbody>"
        f"{foot}</table>"
    )
