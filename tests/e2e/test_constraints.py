"""The pinned versions install on the oldest Python that the README allows."""

from importlib.metadata import distributions

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from tests.support.data import ROOT

OLDEST = {"python_version": "3.11", "python_full_version": "3.11.0"}


def test_no_pin_needs_a_later_python():
    """pip does not report such a pin. It searches the other packages' versions without end."""
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = {
        canonicalize_name(pin.name): pin.specifier
        for pin in (Requirement(line) for line in lines if not line.startswith("#"))
        if pin.marker is None or pin.marker.evaluate(OLDEST)
    }
    needs = {
        name: SpecifierSet(installed.metadata.get("Requires-Python", ""))
        for installed in distributions()
        if (name := canonicalize_name(installed.name)) in pins and installed.version in pins[name]
    }
    assert needs
    assert [name for name in needs if OLDEST["python_full_version"] not in needs[name]] == []
