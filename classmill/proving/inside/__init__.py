"""Code that runs beside a class, in the sandbox's Python."""
