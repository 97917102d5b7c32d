import json

import pytest

from coordinator.secrets import masking, project, values
from coordinator.secrets.scanner import LONGEST, Scanner
from coordinator.secrets.shapes import SHAPES
from coordinator.secrets.stream import MOST_HELD, StreamMasker
from tests.support.dummies import letters, private_key, token

HEX = letters(32).encode().hex()
CAPITALS = letters(58).upper()
# Each is what stays, and then what is masked.
SAMPLES = [
    *(("", start + letters(length)) for start, length in {
        "ghs_": 36, "github_pat_": 82, "glpat-": 20, "sk-ant-api03-": 93, "sk-proj-": 100, "sk-": 48, "gsk_": 52,
        "xai-": 80, "hf_": 34, "AIza": 35, "GOCSPX-": 28, "xoxb-1234-5678-": 24, "sk_live_": 24, "whsec_": 32,
        f"SG.{letters(22)}.": 43, "npm_": 36, "pypi-AgE": 90, "dckr_pat_": 27, "hvs.": 90, "lin_api_": 40,
        f"eyJ{letters(20)}.eyJ{letters(20)}.": 43,
    }.items()),
    *(("", start + HEX[:length]) for start, length in {
        "sk-or-v1-": 64, "dop_v1_": 64, "shpat_": 32, "rubygems_": 48, "sbp_": 40
    }.items()),
    ("", "AKIA" + CAPITALS[:16]),
    ("", "AGE-SECRET-KEY-1" + CAPITALS),
    ("aws_secret_access_key = ", letters(40)),
    ("AccountKey=", letters(86) + "=="),
    ("https://hooks.slack.com/services/T01/B02/", letters(24)),
    ("https://discord.com/api/webhooks/12/", letters(68)),
    ("https://me:", "tiger"),
]  # fmt: skip


def masked(text, **known):
    return Scanner(values.in_variables(known)).mask(text.encode()).decode()


def test_each_shape_is_masked():
    met = set()
    for before, secret in SAMPLES:
        text = f"call({before}{secret}@)"
        assert masked(text) == f"call({before}[masked]@)"
        met.update(found.what for found in Scanner({}).find(text.encode()))
    assert met == {shape.what for shape in SHAPES}


@pytest.mark.parametrize("before", ["\\n", "\x1b[31m", "%3D", "KEY_"])
def test_a_token_is_found_after_an_escape(before):
    assert masked(before + token()) == before + "[masked]"


def test_lookalikes_stay():
    text = f"""ghp_{"x" * 36} AKIAIOSFODNN7EXAMPLE task-{letters(40)} https://me:$PASSWORD@host http://host:80/a@b
        if line == "-----BEGIN PRIVATE KEY-----": pass  # -----END PRIVATE KEY----- {HEX}"""
    assert masked(text) == text


@pytest.mark.parametrize(
    "written",
    [str, json.dumps, lambda key: json.dumps(json.dumps(key)), lambda key: key.replace("\n", '\\n" +\n  12\t"')],
)
def test_every_line_of_a_private_key_is_masked_and_the_text_around_it_stays(written):
    header, *lines, footer, _ = private_key().split("\n")
    assert masked(written(private_key())) == written("\n".join([header, *["[masked]"] * len(lines), footer, ""]))


@pytest.mark.parametrize(
    "value",
    ["true", "localhost", "5432", "postgres", "development", "/run/secrets/key", "~/.ssh/id_rsa", "keys/app.pem",
     "127.0.0.1:8080", "change-me-please", "https://example.com/oauth/token", "postgres://postgres:postgres@db/app"],
)  # fmt: skip
def test_an_ordinary_value_is_no_secret_whatever_its_name(value):
    assert values.in_variables({"APP_SECRET": value}) == {}


def test_a_known_value_is_masked_however_it_is_spelt_and_of_an_address_only_the_password_is():
    known = {"DB_PASSWORD": 'pä"ss word', "DATABASE_URL": "postgres://app:tiger%21tiger@db/app", "EDITOR": "my-editor"}
    text = 'pä"ss word, p\\u00e4\\"ss word, p%C3%A4%22ss%20word, tiger!tiger, db/app, my-editor'
    assert masked(text, **known) == "[masked], " * 4 + "db/app, my-editor"


def test_each_line_of_a_wrapped_password_is_known():
    lines = [letters(30), letters(12, "rest")]
    assert list(values.in_address("https://me:{}\n{}@host/app".format(*lines), "")) == lines


def test_in_an_env_file_a_plain_name_needs_a_value_that_looks_secret():
    plain = ["claude-sonnet-4-5-20250929", "eu-central-1", "db1.example.com", "me@example.com", "MyGreatApplication"]
    variables = {f"V{number}": value for number, value in enumerate([*plain, letters(24)])}
    assert set(values.in_env_file(variables | {"API_KEY": "open-sesame"}, ".env")) == {letters(24), "open-sesame"}


@pytest.mark.parametrize("size", [1, 7, 65, 200])
def test_a_stream_is_masked_alike_wherever_it_is_cut(size):
    scanner = Scanner({"open sesame": ""})
    data = f"a {token()}\r{private_key()}{HEX}\nsay open sesame".encode()
    masker = StreamMasker(scanner)
    written = b"".join(masker.feed(data[start : start + size]) for start in range(0, len(data), size))
    assert written + masker.flush() == scanner.mask(data)


@pytest.mark.parametrize("secret", [token(), "https://me:tiger@host", json.dumps(private_key())])
def test_a_line_with_no_end_is_not_held_for_ever_and_may_be_cut_anywhere_in_a_secret(secret):
    scanner = Scanner({})
    for cut in range(0, len(secret), 1 + len(secret) // 40):
        data = f"{' ' * MOST_HELD}{secret} {secret}".ljust(MOST_HELD + cut + LONGEST).encode()
        masker = StreamMasker(scanner)
        written = masker.feed(data) + masker.feed(b" ")
        assert len(written) >= MOST_HELD
        assert written + masker.flush() == scanner.mask(data + b" ")


@pytest.mark.parametrize("length", [values.PIECE, values.PIECE + 1, 3 * LONGEST])
def test_a_long_value_is_masked_to_its_end(length):
    assert masked(f"<{letters(length)}>", APP_KEY=letters(length)).replace("[masked]", "") == "<>"


def test_each_line_of_a_value_is_known_whatever_ends_it():
    assert masked(letters(12), APP_KEY=f"{letters(12)}\r{letters(12, 'rest')}") == "[masked]"


def test_a_value_counts_from_eight_characters():
    assert [masked(it, APP_KEY=it) for it in ("t1ger-7", "t1ger-78")] == ["t1ger-7", "[masked]"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("\ufeffAPI_KEY=open-sesame\r\n", "open-sesame"),
        ("API_KEY=open-sesame  # why\nAPI_KEY=another-one", "open-sesame"),
        ("API_KEY=`open-sesame`", "open-sesame"),
        ("API_KEY: open-sesame", "open-sesame"),
        ('API_KEY="open\\"se\\$ame"', 'open"se$ame'),
        pytest.param("API_KEY=open-sesame".rjust(project.MOST_BYTES), "open-sesame", id="at the limit"),
        pytest.param(f"A=b{' ' * 10**5}c\nAPI_KEY=open-sesame", "open-sesame", id="in linear time"),
    ],
)
def test_an_env_file_is_read_however_it_is_written(tmp_path, monkeypatch, text, value):
    learnt = {}
    monkeypatch.setattr(masking, "learn", learnt.update)
    (tmp_path / ".env").write_text(text)
    project.learn(tmp_path)
    assert value in learnt
