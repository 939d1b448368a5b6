import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import r_bridge
from r_bridge import evaluate

pytestmark = pytest.mark.usefixtures("live_r")

REPORT_PID = "import r_bridge; print(r_bridge.evaluate('Sys.getpid()').value, flush=True)\n"


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] in ("", "Z")


def run_script(folder, source, **environment):
    (folder / "script.py").write_text(source, encoding="utf-8")
    command = [sys.executable, "script.py"]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_an_error_carries_r_s_message_and_keeps_the_process():
    pid = evaluate("Sys.getpid()").value
    for code, message in [("stop('größe')", "größe"), ("1 +* 2", "unexpected")]:
        with pytest.raises(r_bridge.RError, match=message):
            evaluate(code)
    assert evaluate("Sys.getpid()").value == pid != os.getpid()


def test_what_r_says_is_collected(capfd):
    answer = evaluate("warning('w'); message('m'); cat('printed'); 1")
    assert (answer.warnings, answer.messages, answer.output) == (["w"], ["m"], "printed")
    assert capfd.readouterr() == ("", "")


def test_calls_do_not_share_variables():
    evaluate("kept <- 1")
    assert not evaluate("exists('kept')").value


def test_a_time_out_stops_r_and_the_next_call_works():
    with pytest.raises(r_bridge.RTimeoutError, match=r"0\.2 s"), r_bridge.time_limit(0.2):
        evaluate("repeat {}")
    assert evaluate("Sys.sleep(0.3); 2").value == 2


@pytest.mark.parametrize("code", ["tools::pskill(Sys.getpid(), 11)", "quit('no', 3)"])
def test_a_crash_raises_and_the_next_call_works(code):
    with pytest.raises(r_bridge.RError, match="R crashed"):
        evaluate(code)
    assert evaluate("2").value == 2


def test_killing_r_mid_call_raises_cleanly(tmp_path):
    pid, flag = evaluate("Sys.getpid()").value, tmp_path / "started"
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(evaluate, "file.create(flag); repeat {}", flag=flag)
        eventually(flag.exists)
        os.kill(pid, signal.SIGKILL)
        with pytest.raises(r_bridge.RError, match="signal 9"):
            call.result()
    assert evaluate("2").value == 2


def test_threads_share_one_r_even_if_its_starter_has_gone():
    r_bridge.close()
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda n: evaluate("c(n, Sys.getpid())", n=n).value, range(20)))
    pid = evaluate("Sys.getpid()").value
    assert [pair.tolist() for pair in found] == [[n, pid] for n in range(20)]


def test_an_unguarded_script_works_and_leaves_nothing_behind(tmp_path):
    (tmp_path / "scratch").mkdir()
    source = REPORT_PID + "print(r_bridge.evaluate('nchar(x)', x='größe').value)"
    pid, length = run_script(tmp_path, source, TMPDIR=str(tmp_path / "scratch"), LC_ALL="C")
    assert length == "5"
    assert has_ended(pid)
    assert not list((tmp_path / "scratch").iterdir())


def test_a_busy_r_does_not_outlive_a_killed_python(tmp_path):
    source = REPORT_PID + "r_bridge.evaluate('file.create(\"started\"); repeat {}')"
    options = {"cwd": tmp_path, "env": os.environ | {"TMPDIR": str(tmp_path)}}
    with subprocess.Popen([sys.executable, "-c", source], stdout=subprocess.PIPE, **options) as own:
        pid = int(own.stdout.readline())
        eventually((tmp_path / "started").exists)
        own.kill()
    eventually(lambda: has_ended(pid))


def test_a_forked_process_gets_its_own_r(tmp_path):
    fork = "import os, sys, warnings; warnings.simplefilter('ignore')\nif os.fork(): os.wait()\n"
    before, forked, after = run_script(tmp_path, REPORT_PID + fork + REPORT_PID)
    assert before == after != forked


def test_r_works_after_torch_has_trained():
    torch = pytest.importorskip("torch")
    layer = torch.nn.Linear(64, 64)
    layer(torch.ones(64, 64)).square().mean().backward()
    with torch.no_grad():
        layer.weight -= 0.1 * layer.weight.grad
    r_bridge.close()
    code = "list(sum(chol(crossprod(w) + diag(64))^2), readLines(maps))"
    maps = "/proc/self/maps" if sys.platform == "linux" else os.devnull
    total, libraries = evaluate(code, w=layer.weight.detach().numpy(), maps=maps).value
    assert total == pytest.approx(64 + layer.weight.detach().square().sum().item(), rel=1e-5)
    assert not [line for line in libraries if "libtorch" in line or "/numpy/" in line]


def test_r_works_in_a_jupyter_kernel(tmp_path):
    pytest.importorskip("ipykernel")
    pytest.importorskip("nbclient")
    source = f"""
import nbclient, nbformat.v4 as nb
notebook = nb.new_notebook(cells=[nb.new_code_cell({REPORT_PID!r})])
nbclient.NotebookClient(notebook, extra_arguments=["--log-level=ERROR"]).execute()
print(notebook.cells[0].outputs[0].text)
"""
    (pid,) = run_script(tmp_path, source)
    eventually(lambda: has_ended(int(pid)))
