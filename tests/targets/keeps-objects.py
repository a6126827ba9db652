# Known answers for Python's names. A line that ends in "# keeps N" holds N blocks at the end.
import os
import sys
import threading
import time


class Point:
    __slots__ = ("x",)


def größe(count):
    points = [None] * count
    for i in range(count):
        points[i] = Point()  # keeps 300000
    return points


def produce(count):
    for _ in range(count):
        yield (
            bytes(77)  # keeps 700
        )


def descend(depth, kept):
    if depth == 0:
        kept.append(bytes(99))  # keeps 300
    else:
        descend(depth - 1, kept)


def visit(points):
    step, i, until = 100003, 0, time.process_time() + 0.5
    while time.process_time() < until:
        for _ in range(20000):
            i = (i + step) % len(points); points[i].x = None  # hot


kept = list(produce(700))
for depth in range(300):
    descend(depth, kept)
# Each of these takes the address of the one before.
for n in range(200):
    exec(compile("\n" * (n * 3) + "kept.append(bytes(55))", f"made-{n}.py", "exec"))
worker = threading.Thread(target=lambda: kept.append(größe(300000)))
worker.start()
worker.join()
visit(kept[-1])
print(len(kept))
sys.stdout.flush()
os._exit(0)
