"""What all end-to-end tests share: the build under test, scratch folders and outside data."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
pytest_plugins = ["lab.fixtures", "joblab.fixtures"]


@pytest.fixture(scope="session")
def build():
    """The build folder under test; scripts/test points it at each sanitizer's in turn."""
    return Path(os.environ.get("TACET_BUILD", ROOT / "build")).resolve()


@pytest.fixture(scope="session")
def shared_data():
    """Other people's fabric dumps and site files, which are not ours to ship."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared/data is absent")
    return folder
