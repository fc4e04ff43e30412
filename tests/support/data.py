"""Public data sets with published results. They are kept outside the project."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DATA = Path(os.environ.get("PUBLIC_DATA_DIR", ROOT.parent / "shared" / "data"))


def public_data(name):
    if not (DATA / name).exists():
        pytest.skip(f"the public data set {name} is not in PUBLIC_DATA_DIR")
    return DATA / name
