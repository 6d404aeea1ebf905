"""What runs inside a sandbox.

The files of every `inside` package run on the benchmark's own Python, which has no classmill. So
they import only each other, and the standard library of Python 3.8.
"""
