"""The credentials here are made up as the tests run, so that no scanner finds one in this file."""

import base64
import random
import string

import polars as pl
import pytest

from classmill.screening.secrets import secret_kinds

CHANCE = random.Random(0)
MARKER = "-----BEGIN RSA " + "PRIVATE KEY-----"


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(CHANCE.choices(alphabet, k=length))


def encoded(text):
    return base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")


SECRETS = {
    "aws": f'KEY = "AKIA{noise(16, string.ascii_uppercase + "234567")}"',
    "github": f'headers = {{"a": "token ghp_{noise(36)}"}}',
    "github, fine-grained": f"# github_pat_{noise(22)}_{noise(59)}",
    "slack": f'url = "xoxb-{noise(12, string.digits)}-{noise(12, string.digits)}-{noise(24)}"',
    "stripe": f'pay("sk_live_{noise(24)}")',
    "google": f'maps("AIza{noise(35)}")',
    "hub": f'login("hf_{noise(34)}")',
    "model": f'Client("sk-proj-{noise(64)}")',
    "jwt": 't = "{}.{}.{}"'.format(encoded('{"alg":"HS256"}'), encoded('{"sub":"7"}'), noise(43)),
    "key": f'PEM = """{MARKER}\n{noise(64)}\n{noise(64)}\n"""',
    "key in pieces": f'PEM = (\n    "{MARKER}\\n"\n    "{noise(64)}\\n"\n)',
    "encrypted key": f'"""{MARKER}\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128,0F\n\n{noise(64)}"""',
    "password": 'self.password = "Tr0ub4dor&3"',
    "typed password": 'db_password: str = "k7!mQx92"',
    "password in a dictionary": 'login = {"passwd": "w1nter-2019"}',
    "password in a URL": 'URL = "postgres://admin:s3cr3tPw9@db.internal/prod"',
    "api key": f'connect(api_key="{noise(32, "0123456789abcdef")}")',
    "bearer": f'{{"Authorization": "Bearer {noise(40)}"}}',
}
LOOK_ALIKES = [
    'TOKEN = "[a-zA-Z_][a-zA-Z0-9_-]*"',
    'token = "(?P<n1>a|B2)+x9Y(z|Q3)*"',
    'password = os.environ["DB_PASSWORD"]',
    'password = os.getenv("PASSWORD", "")',
    "self.password = password",
    f'SHA256 = "{noise(64, "0123456789abcdef")}"',
    f'checksum = "{noise(32, "0123456789abcdef")}"',
    'ID = "550e8400-e29b-41d4-a716-446655440000"',
    'PASSWORD = "new_password"',
    'secret = "TOP_SECRET_VALUE"',
    'TOKEN = "X-AMZ-SECURITY-TOKEN"',
    'api_key = "YOUR_API_KEY_GOES_HERE_123"',
    'password = "{password}"',
    'url = f"redis://user:{password}@host"',
    'url = "mysql://user:password@host"',
    'token = "access_token_expiry_seconds"',
    'KEY = "AKIA' + 'IOSFODNN7EXAMPLE"',
    f'if line == "{MARKER}":\n    pass',
    f'START = "{MARKER}"\n' + "x = 1\n" * 100 + f'DIGEST = "{noise(64, "0123456789abcdef")}"',
    f'name = "task-{noise(40)}"',
]


@pytest.mark.parametrize("name", SECRETS)
def test_a_credential_is_found(name):
    assert secret_kinds(pl.Series(["x = 1", SECRETS[name]])) != [None, None]


def test_look_alikes_are_not():
    kinds = secret_kinds(pl.Series(LOOK_ALIKES))
    assert {text: kind for text, kind in zip(LOOK_ALIKES, kinds, strict=True) if kind} == {}
