import pytest

from app.cli.case_edits import edited_cases
from app.domain.files.cases import CaseColumns


@pytest.mark.parametrize("comma", [",", ", "])
def test_a_row_is_replaced_whole_below_titles_gaps_and_long_cells(comma):
    above = 'Cases\n\nid,input\na,"one\n\ntwo"\n\n'.replace(",", comma)
    data = f'{above}b{comma}"three\nfour"\nc{comma}five\nd{comma}six\n'
    changed = {"b": {"key": "b", "content": {"input": "new"}}}
    edited = edited_cases(data.encode(), "a.csv", CaseColumns(), changed, ["c"])
    assert edited.decode() == f"{above}b,new\nd{comma}six\n"
