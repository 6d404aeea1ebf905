"""What runs inside a sandbox.

The files of every `inside` package are sent as text to the benchmark's own Python. So they import
only each other and the standard library of Python 3.8, and no two have the same name.
"""
