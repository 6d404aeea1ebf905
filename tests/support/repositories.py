"""Make folders and git repositories from code."""

import os
import subprocess
from textwrap import dedent


def write_files(folder, files):
    """A value of None deletes the file."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        path = folder / name
        if content is None:
            path.unlink()
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
    return folder


def one_class(name):
    """Classes of different names differ in more than their names."""
    return f'class {name}:\n    """Doc."""\n\n    def value(self):\n        return "of {name}"\n'


class Repository:
    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True)
        self.git("init", "--quiet", "--initial-branch=main", "--template=")

    def __str__(self):
        return str(self.path)

    def git(self, *arguments, date="2020-01-01", stdin=None):
        who = {"NAME": "Test", "EMAIL": "test@example.invalid", "DATE": f"{date}T12:00:00Z"}
        roles = ("AUTHOR", "COMMITTER")
        environment = {f"GIT_{role}_{key}": value for role in roles for key, value in who.items()}
        done = subprocess.run(
            ["git", *arguments],
            cwd=self.path,
            env=os.environ | environment,
            input=stdin,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, files, date="2020-01-01"):
        write_files(self.path, files)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message=Change", date=date)
        return self.git("rev-parse", "HEAD")


def make_repositories(folder, count, classes=3):
    made = [Repository(folder / f"r{number:02}") for number in range(count)]
    for number, repository in enumerate(made):
        repository.commit({f"m{n}.py": one_class(f"C{number}_{n}") for n in range(classes)})
    return made
