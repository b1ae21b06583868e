"""These tests need a kept lab in which somebody runs the scheduler: docs/kubernetes-tested.md."""

import os

import pytest

from tests.kubernetes.schedulers.sites import SITES


def pytest_runtest_setup():
    if not os.environ.get("GANGLY_CLUSTER"):
        pytest.skip("needs a real gang scheduler, in the lab that GANGLY_CLUSTER names")


@pytest.fixture(params=SITES)
def site(request, cluster):
    site = SITES[request.param](cluster)
    if not site.is_installed():
        pytest.skip(f"{site.name} does not run in this lab")
    with site.opened():
        cluster.take_gpus()
        yield site
