"""A stand-in for an OpenAI-compatible endpoint, after the API reference for chat completions."""

import json
import threading

from tests.support.http import LoopbackServer

JSON = {"Content-Type": "application/json"}


def error(status, message, headers=None, **fields):
    body = {"error": {"message": message, "type": "invalid_request_error", **fields}}
    return status, JSON | (headers or {}), json.dumps(body).encode()


def completion(text, finish_reason="stop", prompt_tokens=100, completion_tokens=50):
    message = {"role": "assistant", "content": text}
    body = {
        "object": "chat.completion",
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": completion_tokens},
    }
    return 200, JSON, json.dumps(body).encode()


class ChatEndpoint(LoopbackServer):
    """Set `reply`, from a prompt and the request's body to a text, a whole response, or None."""

    key = "test-key-0123456789"

    def __init__(self):
        super().__init__()
        self.reply = None
        self.answered = []  # the bodies of the requests that got a text
        self.most_open = self._open = 0
        self._lock = threading.Lock()

    @property
    def prompts(self):
        return [body["messages"][-1]["content"] for body in self.answered]

    def answer(self, request):
        if request.path != "/v1/chat/completions":
            return error(404, f"Invalid URL (POST {request.path})")
        given = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if self.key and given != self.key:
            return error(401, f"Incorrect API key provided: {given}", code="invalid_api_key")
        body = json.loads(request.body)
        if body["model"] == "unknown":
            return error(404, "The model `unknown` does not exist", code="model_not_found")
        with self._lock:
            self._open += 1
            self.most_open = max(self.most_open, self._open)
        try:
            reply = self.reply(body["messages"][-1]["content"], body)
        finally:
            with self._lock:
                self._open -= 1
        if isinstance(reply, str):
            if reply:
                self.answered.append(body)
            return completion(reply)
        return reply
