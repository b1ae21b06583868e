import shutil

import pytest

from tests.frameworks.training import assert_example_trains, assert_same_training, model_of
from tests.support.lab import equip

pytestmark = [pytest.mark.framework, pytest.mark.timeout(300)]


def test_our_file_with_tls_an_ads_file_and_a_bare_command(gangly):
    model = assert_example_trains(gangly, "science", "dask", workers=2)
    assert_same_training(model_of(gangly, "ads.yaml", "--rehearse"), model, 2)
    bare = ("-n", 3, "--framework", "dask", "--set", "outputs=[model.json]")
    assert_same_training(model_of(gangly, *bare, "--", "python", "train.py"), model, 3)


def test_start_options_reach_the_workers(gangly):
    equip(gangly, "science", "dask")
    job = gangly.folder / "ads.yaml"
    job.write_text(job.read_text().replace("--nthreads 1", "--nthreads 3 --nworkers 2"))
    gangly.write("train.py", "from distributed import Client\nprint(*Client().nthreads().values())")
    assert "[main-0] 3 3 3 3\n" in gangly("run", job, "--rehearse").stdout


def test_oracles_own_file_rehearses_over_tls_and_what_it_wrote_outlives_rm(gangly, shared):
    equip(gangly, "science")
    shutil.copy(shared / "corpus/jobs/ads-11.yaml", gangly.folder)
    gangly.write(
        "lgbm_dask.py",
        """
        import contextlib, os, pathlib, socket
        from distributed import Client
        host, port = os.environ["SCHEDULER_IP"], os.environ["SCHEDULER_PORT"]
        with Client(f"{host}:{port}") as client:
            size = int(os.environ["SIZE"])
            totals = client.run(lambda: sum(range(size)))
        with socket.create_connection((host.removeprefix("tls://"), port)) as plain:
            plain.sendall(b"plain text\\n" * 10)
            with contextlib.suppress(ConnectionResetError):
                assert b"pickle-protocol" not in plain.recv(1000)  # as Dask greets without TLS
        result = " ".join(f"{worker[:3]}:{total}" for worker, total in totals.items())
        pathlib.Path(os.environ["OCI__WORK_DIR"], "totals").write_text(result)
        """,
    )
    assert "certificate made for this run" in gangly("run", "ads-11.yaml", "--rehearse").stderr
    gangly("rm", "last")
    [kept] = gangly.home.rglob("totals")
    assert kept.read_text().split() == ["tls:499999500000"] * 2
