"""Tests the exchange with an endpoint, against a mock on loopback."""

import socket
from dataclasses import replace

import pytest
from support.made_up_keys import made_up_token
from support.model_server import BREAK, JSON, WAIT, Reply, as_json, event, mock_server, streamed

from trainmedic.launcher.diagnosis.model.answer import LONGEST_ANSWER
from trainmedic.launcher.diagnosis.model.chat import chat
from trainmedic.launcher.diagnosis.model.endpoint import entered_endpoint
from trainmedic.triage.core.errors import UserError


@pytest.fixture
def server():
    with mock_server() as started:
        started.enter(model_name="named")
        yield started


def asked(on_text=str, is_cancelled=bool, **changes):
    return chat(replace(entered_endpoint(), **changes), "The brief", on_text, is_cancelled)


def failure(**changes):
    with pytest.raises(UserError) as raised:
        asked(**changes)
    return str(raised.value)


def test_it_sends_the_brief_alone_and_shows_words_before_the_answer_ends(server):
    server.reply, seen = streamed("It ", WAIT, "failed."), []
    answer = asked(lambda text: (seen.append(text), server.go_on.set()))
    assert (seen[0], answer.text, answer.truncated) == ("It ", "It failed.", None)
    messages = [{"role": "user", "content": "The brief"}]
    body = {"model": "named", "messages": messages, "stream": True}
    assert server.requests == [("/v1/chat/completions", None, body)]


def test_without_a_name_it_takes_the_first_model_that_the_server_lists(server):
    assert asked(model="").model == server.requests[1].body["model"] == "tiny"
    assert server.requests[0].path == "/v1/models"
    server.models = as_json({"object": "list", "data": None})
    assert "lists no model" in failure(model="")


def test_a_reply_that_is_not_streamed_is_taken_too(server):
    choice = {"finish_reason": "stop", "message": {"content": "At once.", "role": "assistant"}}
    server.reply = as_json({"choices": [choice], "object": "chat.completion"})
    answer = asked()
    assert (answer.text, answer.truncated) == ("At once.", None)


def test_comments_counts_and_a_character_in_two_pieces_do_not_disturb_it(server):
    wide = event("X").replace("X", "é").encode()
    split = wide.index("é".encode()) + 1
    counts = 'data: {"choices": [], "usage": {}}\r\n\r\n'
    server.reply = Reply([": ping\n\n", wide[:split], wide[split:], counts, "data: [DONE]\n\n"])
    answer = asked()
    assert (answer.text, answer.truncated) == ("é", None)


@pytest.mark.parametrize(
    ("ending", "why"),
    [
        ([BREAK], "The connection to"),
        ([], "closed the stream"),
        (['data: {"choices": [{"del\n\n'], "not in OpenAI's format"),
        (['data: {"choices": [{"delta": {"content": 7}}]}\n\n'], "not in OpenAI's format"),
        (['data: {"error": {"message": "Engine died"}}\n\n'], "an error: Engine died"),
        ([event(finish_reason="length"), "data: [DONE]\n\n"], "limit of tokens"),
        (["data: " + "x" * (1 << 23)], "The connection to"),
    ],
    ids=["broken", "closed", "malformed", "mistyped", "error", "length", "endless event"],
)
def test_a_stream_that_ends_badly_keeps_its_words_and_says_why(server, ending, why):
    server.reply = Reply([event("So far"), *ending])
    answer = asked()
    assert answer.text == "So far"
    assert why in answer.truncated


def test_an_endless_answer_is_truncated(server):
    server.reply = streamed(*["again " * 500] * 10)
    answer = asked()
    assert (len(answer.text), answer.truncated) == (
        LONGEST_ANSWER,
        "It grew beyond 12,000 characters.",
    )


def test_a_time_out_before_the_first_word_is_an_error_and_after_it_truncates(server):
    server.reply = streamed(WAIT, "Late")
    assert "longer than the 0.1 seconds" in failure(seconds=0.1)
    server.reply = streamed("Early", WAIT, "Late")
    answer = asked(seconds=1)
    assert (answer.text, "longer than" in answer.truncated) == ("Early", True)


def test_cancelling_keeps_the_words_and_leaves_the_server(server):
    server.reply, seen = streamed("So far", WAIT, "never"), []
    answer = asked(seen.append, lambda: bool(seen))
    assert (answer.text, answer.truncated) == ("So far", "You cancelled it.")
    assert server.was_left.wait(30)


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (as_json({"error": "Unauthorized"}, 401), ["401", "model_key_variable", "Unauthorized"]),
        (
            as_json({"error": {"message": "Slow down"}}, 429, **{"Retry-After": "20"}),
            ["429", "wait 20 seconds", "It said: Slow down"],
        ),
        (as_json({"detail": "Server is pinned to 'tiny'"}, 400), ["It said: Server is pinned"]),
        (Reply(["<h1>\x1b[2JBad gateway</h1>"], 502, {}), ["502", "<h1>Bad gateway</h1>"]),
        (Reply(["<html>A dashboard"], 200, {}), ["not in OpenAI's format: <html>"]),
        (Reply([b"\xff\xfe"], 200, JSON), ["not in OpenAI's format"]),
        (Reply(["[" * 100_000], 200, JSON), ["not in OpenAI's format"]),
        (Reply([" " * (1 << 23)], 200, JSON), ["larger than 4 MiB"]),
        (streamed(" "), ["answer was empty"]),
    ],
)
def test_a_refusal_says_what_happened(server, reply, words):
    server.reply = reply
    message = failure()
    assert [word for word in words if word not in message] == []
    assert len(message) < 600


def test_a_refused_connection_names_the_address(server):
    with socket.socket() as bound:  # nothing listens on it, and nobody else can take it
        bound.bind(("127.0.0.1", 0))
        base = f"http://127.0.0.1:{bound.getsockname()[1]}/v1"
        message = failure(url=f"{base}/chat/completions")
    assert message == f"Cannot connect to {base}: Connection refused."


def test_the_key_is_sent_from_its_variable_and_masked_where_the_server_repeats_it(
    server, monkeypatch
):
    server.enter(model_name="named", model_key_variable="PLAIN")
    assert "PLAIN should hold" in failure()
    monkeypatch.setenv("PLAIN", "two\nlines")
    assert "characters that a key cannot have" in failure()
    assert server.requests == []
    monkeypatch.setenv("PLAIN", key := made_up_token())
    server.reply = as_json({"error": {"message": f"I do not know {key}"}}, 401)
    assert failure().endswith("I do not know ••••")
    assert server.requests[0].authorization == f"Bearer {key}"


def test_neither_a_redirect_nor_a_proxy_takes_the_brief_elsewhere(server, monkeypatch):
    with mock_server() as other:
        monkeypatch.setenv("http_proxy", f"http://{other.address}")
        monkeypatch.setenv("no_proxy", "")
        server.reply = Reply([], 307, {"Location": f"http://{other.address}/v1/chat/completions"})
        assert "follows no redirect" in failure()
        assert (len(server.requests), other.requests) == (1, [])


def test_escapes_are_removed_even_where_they_come_in_pieces(server):
    server.reply = streamed("a\x1b", "[2Jb\x1b]0;title\x07c\r\u202ed\x1b[\x1b[0m31me")
    assert asked().text == "abcde"
