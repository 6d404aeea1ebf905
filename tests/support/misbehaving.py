"""A parser for the pool's tests. It is imported by the pool's processes."""

import os
import signal
import time


def parse(text):
    if text == "crash":
        os.kill(os.getpid(), signal.SIGSEGV)
    if text == "hang":
        time.sleep(600)
    if text == "raise":
        raise KeyError(text)
    return text.upper()
