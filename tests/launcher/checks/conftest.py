import pytest
from support.checking import write_verl


@pytest.fixture(scope="session")
def checkouts(tmp_path_factory):
    """Returns a miniature verl for each generation of its options."""
    return {
        api_version: write_verl(tmp_path_factory.mktemp("verl"), api_version)
        for api_version in ("0.4", "0.6", "0.8", "0.9")
    }


@pytest.fixture
def checkout(checkouts):
    return checkouts["0.9"]
