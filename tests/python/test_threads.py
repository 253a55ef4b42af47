"""The GIL and Ctrl-C. Each endless call ends only if the thing under test works."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import assert_close, run_python

INTERRUPTING = """
    import itertools, os, signal, sys, threading
    import numpy as np, octavo

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    fast = octavo.load_model(sys.argv[1], device=sys.argv[2])
    x, y = np.ones((2_000_000, 4), "float32"), np.ones(2_000_000, "float32")

    def blocked():
        yield x[:8], y[:8]
        threading.Event().wait()

    def interrupt(call, *arguments, **options):
        # Python never takes the GIL from this thread, so the other runs only once the call has released it.
        sys.setswitchinterval(1000)
        started = threading.Event()
        threading.Thread(target=lambda: started.wait() and os.kill(os.getpid(), signal.SIGINT)).start()

        class Start:
            on_train_begin = on_test_begin = on_predict_begin = lambda self, logs: started.set()

        try:
            call(*arguments, **options, verbose=0, callbacks=[Start()])
        except KeyboardInterrupt as error:
            print("interrupted", error)
"""


@pytest.mark.parametrize("device", ["cpu", "xla-cpu"])
def test_ctrl_c_interrupts_and_leaves_the_model_usable(model_file, device):
    calls = """
    interrupt(fast.fit, x, y, batch_size=1024, epochs=10**9)
    interrupt(fast.evaluate, x, y, batch_size=1)
    interrupt(fast.predict, x, batch_size=1)
    for call in (fast.fit, fast.evaluate, fast.predict):
        interrupt(call, itertools.repeat((x[:8], y[:8])))
        interrupt(call, blocked())
    before = fast.optimizer.iterations
    fast.fit(x[:64], y[:64], verbose=0)
    print(fast.optimizer.iterations - before)
    """
    assert run_python(INTERRUPTING + calls, model_file, device).split() == ["interrupted"] * 9 + ["2"]


def test_ctrl_c_saves_a_checkpoint_first(model_file, tmp_path):
    calls = """
    interrupt(fast.fit, x, y, batch_size=1024, epochs=10**9, checkpoint_dir=sys.argv[3])
    interrupt(fast.fit, x, y, batch_size=1024, epochs=10**9)
    """
    first, second = run_python(INTERRUPTING + calls, model_file, "cpu", tmp_path / "run").splitlines()
    assert "and saved in" in first and second.strip() == "interrupted"
    assert list(tmp_path.glob("run/*.checkpoint"))


def test_threads_may_share_a_model_for_predictions(fast, x):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda rows: fast.predict(x[:rows], verbose=0), range(1, 21)))
    assert_close(results, [fast.predict(x, verbose=0)[:rows] for rows in range(1, 21)])


def test_another_thread_may_stop_a_fit_but_not_use_the_model(fast, x, y):
    started = threading.Event()

    class Start:
        def on_epoch_begin(self, epoch, logs):
            started.set()

    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(fast.fit, x, y, epochs=10**9, verbose=0, callbacks=[Start()])
        assert started.wait(300)
        try:
            with pytest.raises(RuntimeError, match="another thread is fitting"):
                fast.predict(x)
        finally:
            fast.stop_training = True
        assert run.result().epoch[0] == 0


def test_python_exits_cleanly_while_a_daemon_thread_fits(model_file):
    code = """
    class Start:
        def on_epoch_begin(self, epoch, logs):
            started.set()

    started = threading.Event()
    options = {"epochs": 10**9, "verbose": 0, "callbacks": [Start()]}
    threading.Thread(target=fast.fit, args=(x, y), kwargs=options, daemon=True).start()
    print(started.wait())
    """
    assert run_python(INTERRUPTING + code, model_file, "cpu") == "True\n"
