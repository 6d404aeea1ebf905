"""Run untrusted code: a sandbox holds one server, which forks a clean child for each job."""
