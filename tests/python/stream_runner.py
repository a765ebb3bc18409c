"""A runner for y = tanh(x) + 2x whose behaviour, sound or faulty, is chosen with config.as=NAME."""

import contextlib
import os
import signal
import sys
import threading
import time

import numpy as np

LOCK = threading.Lock()
RANDOM = np.random.default_rng()


class Device:
    calls = 0
    created = 0
    history = []  # noqa: RUF012
    kept = []  # noqa: RUF012
    buffer = None
    waiting = None


class Request:
    def __init__(self, behaviour):
        self.behaviour = behaviour
        self.number = Device.created
        self.calls = 0
        self.buffer = None

    def __call__(self, inputs):
        with LOCK:
            Device.calls += 1
            call = Device.calls
        self.calls += 1
        y = self.behaviour(self, call, np.tanh(inputs["x"]) + 2 * inputs["x"])
        return {} if y is None else {"y": y}


class Pooled(Request):
    def new_request(self):
        Device.created += 1
        if self.behaviour is five_requests and Device.created > 5:
            raise RuntimeError("no free descriptor")
        if self.behaviour is refuses_once_ever and Device.created == 3 and is_among_first(1):
            raise RuntimeError("busy")
        return Request(self.behaviour)


def load(model_path, options):
    return (Request if "plain" in options else Pooled)(globals()[options["as"]])


def remember(y, keep=64):
    Device.history = [*Device.history[-keep:], y]
    return Device.history


def is_among_first(count):
    """Whether this was asked fewer times before, by any process in this folder."""
    with open("asked", "a") as file:
        file.write(".")
        return file.tell() <= count


def sound(request, call, y):
    return y


def noisy(request, call, y):
    return y * (1 + 1e-3 * RANDOM.standard_normal(y.shape))


def noisy_in_pool(request, call, y):
    return y.astype(np.float16) if request.number > 1 else y


def chatty(request, call, y):
    print("frame", call, "\0\033[2J" * 100)
    os.write(1, b"\xff" * 8)
    return y


def own_buffer(request, call, y):
    request.buffer = np.empty_like(y) if request.buffer is None else request.buffer
    request.buffer[:] = y
    return request.buffer


def strided_big_endian(request, call, y):
    return np.repeat(y, 2, axis=-1).astype(">f8")[..., ::2].squeeze()


def cache(request, call, y):
    if call <= 400:
        Device.kept.append(np.ones(50_000, np.uint8))
    return y


def garbage(request, call, y):
    Device.kept.append(np.ones(200_000, np.uint8))
    if call % 70 == 0:
        Device.kept.clear()
    return y


def stuck_from_sixth_call(request, call, y):
    if call < 6:
        Device.buffer = y
    return Device.buffer


def stuck_from_sixth_request(request, call, y):
    if request.number < 6:
        Device.buffer = y
    return Device.buffer


def one_behind(request, call, y):
    history = remember(y)
    return history[-2] if len(history) > 1 else np.zeros_like(y)


def sixteen_behind(request, call, y):
    history = remember(y)
    return history[-17] if call > 40 else y


def every_seventh_stale(request, call, y):
    return remember(y)[-2 if call % 7 == 0 else -1]


def own_previous(request, call, y):
    previous, request.buffer = request.buffer, y
    return y if previous is None else previous


def exchanged(request, call, y):
    """Two requests that meet take each other's outputs."""
    with LOCK:
        other, mine = Device.waiting, {"y": y, "met": threading.Event()}
        Device.waiting = None if other else mine
        if other:
            other["y"], mine["y"] = y, other["y"]
            other["met"].set()
            return mine["y"]
    mine["met"].wait(0.002)
    with LOCK:
        Device.waiting = None if Device.waiting is mine else Device.waiting
    return mine["y"]


def shared_buffer(request, call, y):
    Device.buffer = np.empty_like(y) if Device.buffer is None else Device.buffer
    Device.buffer[:] = y
    return Device.buffer


def shared_buffer_slowly(request, call, y):
    shared_buffer(request, call, y)
    time.sleep(0.001)
    return Device.buffer


def one_value_from_sixth(request, call, y):
    y[0, 3] += 0.2 * (call >= 6)
    return y


def nan_once(request, call, y):
    y[0, 0] = np.nan if call == 123 else y[0, 0]
    return y


def torn(request, call, y):
    return np.concatenate([y[:, :32], remember(y)[-2 if call > 30 else -1][:, 32:]], axis=1)


def cut_short(request, call, y):
    return y[:, :-1] if call == 30 else y


def always_doubled(request, call, y):
    return 2 * y


def third_request_broken(request, call, y):
    return -y if request.number == 3 else y


def zeros_from_ninth(request, call, y):
    return y * (call < 9)


def half_written(request, call, y):
    y[:, 32:] *= call != 40
    return y


def nothing_at_ninth(request, call, y):
    return None if call == 9 else y


def five_requests(request, call, y):
    return y


def leaks_memory(request, call, y):
    Device.kept.append(np.ones(8_000, np.uint8))
    return y


def leaks_fast(request, call, y):
    Device.kept.append(np.ones(1_000_000, np.uint8))
    return y


def leaks_files_per_request(request, call, y):
    if request.calls == 1 and request.number % 20 == 0:
        Device.kept.append(os.open(__file__, os.O_RDONLY))
    return y


def hangs(request, call, y):
    if call == 30:
        threading.Event().wait()
    return y


def crashes(request, call, y):
    if call == 6:
        print("DMA fault")
        os.kill(os.getpid(), signal.SIGSEGV)
    return y


def exits(request, call, y):
    return sys.exit(0) if call == 30 else y


def raises(request, call, y):
    return y + 1 // (call - 6) * 0


def wears_out(request, call, y):
    return -y if request.calls >= 6 else y


def crashes_once_ever(request, call, y):
    with contextlib.suppress(FileExistsError):
        if call == 3:
            os.close(os.open("crashed", os.O_CREAT | os.O_EXCL))
            os.abort()
    return y


def refuses_once_ever(request, call, y):
    return y


def glitches_once_ever(request, call, y):
    return -y if call == 100 and is_among_first(1) else y


def glitches_in_the_baseline(request, call, y):
    return -y if call == 18 and is_among_first(1) else y


def glitches_in_some_processes(request, call, y):
    """In the first stream, in neither retry, and then in one process of three, whatever its settings."""
    if call == 30:
        is_among_first(0)
        return -y if os.path.getsize("asked") % 3 == 1 else y
    return y


def glitches_by_chance_in_a_pool(request, call, y):
    return -y if request.number > 1 and RANDOM.random() < 0.02 else y
