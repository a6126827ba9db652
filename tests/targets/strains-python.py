# What could come to harm from memprof's hooks and signals in Python. The argument picks a scenario.
import ctypes
import faulthandler
import os
import signal
import subprocess
import sys
import threading
import time
import tracemalloc

libc = ctypes.CDLL(None, use_errno=True)


def work(seconds=0.1):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        [str(n) for n in range(1000)]


def waits():
    interrupted = 0
    for _ in range(1500):
        sum(range(3000))
        interrupted += libc.usleep(1) != 0
    print(interrupted)


def handles_sigurg():
    work()
    seen = []
    signal.signal(signal.SIGURG, lambda *_: seen.append(1))
    work()
    os.kill(os.getpid(), signal.SIGURG)
    work()
    print(len(seen))


def small_signal_stack():
    class Stack(ctypes.Structure):
        _fields_ = [("start", ctypes.c_void_p), ("flags", ctypes.c_int), ("size", ctypes.c_size_t)]

    faulthandler.enable()
    work()
    faulthandler.disable()
    memory = ctypes.create_string_buffer(1 << 16)
    size = os.sysconf("SC_MINSIGSTKSZ") if "SC_MINSIGSTKSZ" in os.sysconf_names else 4096
    libc.sigaltstack(ctypes.byref(Stack(ctypes.addressof(memory) + (1 << 15), 0, size)), None)
    work()
    print(any(memory.raw))
    libc.sigaltstack(ctypes.byref(Stack(None, 2, 0)), None)


def execs():
    work()
    program = "import signal as s, time; s.signal(s.SIGURG, print)\nwhile time.process_time() < .3: 0"
    subprocess.run([sys.executable, "-c", "print('child')"], check=True)
    if os.fork() == 0:
        work()
        os._exit(0)
    print(os.wait()[1], flush=True)
    os.execv(sys.executable, [sys.executable, "-c", program])


def leaves_daemons():
    def churn():
        import sqlite3

        while True:
            sqlite3.connect(":memory:").execute(
                "WITH RECURSIVE n (i) AS (SELECT 1 UNION SELECT i + 1 FROM n LIMIT 1e7)"
                " SELECT max(length(hex(i) || i)) FROM n"
            )

    for _ in range(3):
        threading.Thread(target=churn, daemon=True).start()
    work()
    print("leaving")


def traces_itself():
    tracemalloc.start()
    kept = [bytes(100) for _ in range(1000)]
    print(tracemalloc.take_snapshot().statistics("lineno")[0].count >= len(kept))
    tracemalloc.stop()
    work()


globals()[sys.argv[1]]()
