import pytest

from app.adapters.providers.tokens import fewest_tokens


@pytest.mark.parametrize(
    ("text", "fewest"),
    [
        (" You have 30 days.", 4),
        ('{"a":[1,2,3],"b":null}', 6),
        (" Верните товар, s'il vous plaît", 6),
        (" 123456789012", 4),
        ("返品は三十日以内です", 3),
        (" " + "a" * 100, 5),
        ("=" * 5000 + " " * 5000 + "…\ud83e", 0),
    ],
)
def test_only_what_must_take_a_token_is_counted(text, fewest):
    assert fewest_tokens(text) == fewest
