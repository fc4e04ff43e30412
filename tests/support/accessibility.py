"""axe-core, for tests of the console. A test module takes the fixture `require_accessible`."""

import shutil
import subprocess

import pytest

_AXE = "axe-core@4.14.1"
_VIEWS = [("light", 1280), ("dark", 390)]
_SERIOUS = """async () => (await axe.run({resultTypes: ["violations"]})).violations
    .filter(({impact}) => ["serious", "critical"].includes(impact))
    .map(({id, nodes}) => `${id}: ${nodes.slice(0, 3).map((node) => node.html.slice(0, 200))}`)"""


@pytest.fixture(scope="module")
def require_accessible(tmp_path_factory):
    """Checks the open page, wide and light, then narrow and dark. It must not scroll sideways."""
    if not shutil.which("npm"):
        pytest.skip("Node.js is not installed, so axe-core cannot be fetched.")
    folder = tmp_path_factory.mktemp("axe")
    quietly = ["--no-audit", "--no-fund", "--prefer-offline", "--ignore-scripts"]
    subprocess.run(["npm", "install", "--prefix", folder, *quietly, _AXE], check=True)
    script = (folder / "node_modules" / "axe-core" / "axe.min.js").read_text()

    def check(page):
        size = page.viewport_size
        page.evaluate(script)
        for scheme, width in _VIEWS:
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 900})
            assert page.evaluate(_SERIOUS) == [], (page.url, scheme)
            assert page.evaluate("document.documentElement.scrollWidth") <= width, page.url
        page.emulate_media(color_scheme="light")
        page.set_viewport_size(size)

    return check
