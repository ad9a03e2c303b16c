import pytest
from support.made_up_keys import made_up_key, made_up_token

from trainmedic.launcher.diagnosis.model.endpoint import Endpoint, entered_endpoint
from trainmedic.launcher.host.preferences import Preferences
from trainmedic.triage.core.errors import UserError

KEY = made_up_token("sk-", 48)


def test_there_is_no_endpoint_until_one_is_entered_and_an_empty_one_turns_it_off():
    assert entered_endpoint() is None
    entered = Preferences().with_text("model_endpoint", "localhost:8000")
    entered.save()
    assert entered_endpoint().base_url == "http://localhost:8000/v1"
    entered.with_text("model_endpoint", " ").save()
    assert entered_endpoint() is None


@pytest.mark.parametrize(
    ("typed", "base"),
    [
        ("localhost:8000", "http://localhost:8000/v1"),
        (" http://localhost:8000/ ", "http://localhost:8000/v1"),
        ("HTTP://LocalHost:8000/v1/", "http://localhost:8000/v1"),
        ("localhost:8000/v1/chat/completions/", "http://localhost:8000/v1"),
        ("localhost:8000/v1/models", "http://localhost:8000/v1"),
        ("[::1]:11434", "http://[::1]:11434/v1"),
        ("10.0.0.5:8000/v1", "http://10.0.0.5:8000/v1"),
        ("gpu-box:8000", "http://gpu-box:8000/v1"),
        ("gpu-box:443", "https://gpu-box:443/v1"),
        ("models.example", "https://models.example/v1"),
        ("models.example/api", "https://models.example/api/v1"),
        ("models.example/v1beta/openai/", "https://models.example/v1beta/openai"),
        ("https://models.example/chat/completions", "https://models.example"),
    ],
)
def test_an_address_is_taken_as_people_type_it_and_survives_being_stored(typed, base):
    Preferences().with_text("model_endpoint", typed).save()
    assert entered_endpoint().url == f"{base}/chat/completions"


@pytest.mark.parametrize(
    ("name", "typed"),
    [
        *(
            ("model_endpoint", text)
            for text in (
                "ftp://box",
                "http://",
                "box:port",
                "box:99999",
                "a b",
                "http:/box",
                "[::1",
            )
        ),
        ("model_endpoint", f"https://me:{KEY}@models.example"),
        ("model_endpoint", f"models.example/v1?key={KEY}"),
        ("model_endpoint", KEY),
        ("model_name", KEY),
        ("model_key_variable", KEY),
        ("model_key_variable", made_up_token("hf_", 34)),
        ("model_key_variable", made_up_key(32)),
        ("model_key_variable", "A" + made_up_key(31).upper()),
        ("model_seconds", "soon"),
    ],
)
def test_a_wrong_entry_is_refused_and_a_key_is_not_repeated(name, typed):
    with pytest.raises(UserError) as refusal:
        Preferences().with_text(name, typed)
    assert len(typed) < 30 or typed not in str(refusal.value)


def test_an_approval_holds_for_one_endpoint_at_a_time():
    first, second = Endpoint("http://localhost:1/v1"), Endpoint("http://localhost:2/v1")
    assert not first.is_approved()
    first.approve()
    assert (first.is_approved(), second.is_approved()) == (True, False)
    second.approve()
    assert (first.is_approved(), second.is_approved()) == (False, True)


def test_only_plain_http_to_another_machine_counts_as_unencrypted():
    urls = ("http://gpu-box/v1", "https://gpu-box/v1", "http://127.0.0.1/v1")
    assert [Endpoint(url).is_unencrypted for url in urls] == [True, False, False]
