"""What runs inside a sandbox.

These files are sent as text to the benchmark's own Python. So they use the standard library of
Python 3.8 alone, and import each other relatively.
"""
