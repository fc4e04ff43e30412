import re

from tests.support.console import Visitor


def test_every_operation_can_be_read_without_signing_in(api):
    visitor, contract = Visitor(api.url), api.get("/openapi.json")
    topics = set(re.findall(r'href="(/docs/[^"#]+)', visitor.html("/docs")))
    everything = "".join(map(visitor.html, topics))
    linked = set(re.findall(r'href="/docs/schemas/([^"]+)', everything))
    assert "Recipient" in linked
    assert linked <= contract["components"]["schemas"].keys()
    assert "The key of a user" in visitor.html("/docs/schemas/Recipient")

    operations = [op for methods in contract["paths"].values() for op in methods.values()]
    assert not [op for op in operations if f'id="{op["operationId"]}"' not in everything]
    assert not re.search(r'(src|href)="(https?:)?//', everything)
    (creation,) = re.findall(r'id="create_contribution".*?</section>', everything, re.S)
    for part in ("Role: manager", "Idempotency-Key", "objective", "Return windows", "422"):
        assert part in creation
    assert visitor.get("/docs/absent").status_code == 404
    assert visitor.get("/docs/schemas/Absent").status_code == 404
