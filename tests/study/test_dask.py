import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from distributed import Client, LocalCluster

import doaiq_stats as dq


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with (
        LocalCluster(**options, scheduler_kwargs={"dashboard": False}, silence_logs=50) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize("fault", ["none", "worker killed", "cluster restarted"])
def test_dask_gives_the_serial_table(tmp_path, space, design, noisy, client, fault):
    gate, arrived = tmp_path / "gate", tmp_path / "arrived"
    held = design.rate[3]

    def response(settings, seed):
        while settings["rate"] == held and gate.exists():
            arrived.touch()
            time.sleep(0.02)
        return noisy(settings, seed)

    serial, cluster = (
        dq.Study(tmp_path / name, space, design, response, replicates=3, random_state=1)
        for name in ("serial", "cluster")
    )
    expected = serial.run(jobs=1)
    client.wait_for_workers(2)
    pids = client.run(os.getpid).values()
    gate.touch()
    with ThreadPoolExecutor(1) as background:
        running = background.submit(cluster.run, executor=client)
        while not (arrived.exists() or running.done()):
            time.sleep(0.02)
        try:
            if fault == "worker killed":
                for pid in pids:
                    os.kill(pid, signal.SIGKILL)
            if fault == "cluster restarted":
                client.restart()
        finally:
            gate.unlink()
        pd.testing.assert_frame_equal(running.result(), expected, check_exact=True)


def test_a_closed_client_loses_nothing_and_fails_no_run(tmp_path, space, design, noisy, client):
    study = dq.Study(tmp_path, space, design, noisy)
    with Client(client.scheduler.address, set_as_default=False) as closed:
        pass
    with pytest.raises(dq.StudyError, match="scheduler is gone"):
        study.run(executor=closed)
    assert study.status() == {"ok": 0, "failed": 0, "pending": 6}
