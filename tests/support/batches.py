"""A stand-in for a batch service, after OpenAI's reference for its output and error files."""

import json
import uuid
from pathlib import Path

from tests.support.chat import completion


def requests_in(*files):
    return [json.loads(line) for file in files for line in Path(file).read_text().splitlines()]


def result_of(request, reply):
    """`reply` is a text, or a response as the endpoint's stand-in gives them."""
    status, _, body = completion(reply) if isinstance(reply, str) else reply
    response = {"status_code": status, "request_id": uuid.uuid4().hex, "body": json.loads(body)}
    own = {"id": f"batch_req_{uuid.uuid4().hex}", "custom_id": request["custom_id"]}
    return own | {"response": response, "error": None}


def write_results(path, results):
    Path(path).write_text("".join(json.dumps(one) + "\n" for one in results))


def answer(file, model):
    requests = requests_in(file)
    replies = (model(one["body"]["messages"][-1]["content"], one["body"]) for one in requests)
    write_results(
        Path(file).with_name(f"{uuid.uuid4().hex}.jsonl"),
        [*map(result_of, requests, replies)][::-1],
    )


def in_rounds(cli, words, model, folder="batch"):
    """The last summary, and the number of requests in each round."""
    rounds = []
    while (result := cli(*words, "--batch", folder, "--json", status=None)).json["waiting"]:
        assert result.status == 3
        rounds.append(result.json["waiting"])
        for file in result.json["batch"]["written"]:
            answer(file, model)
        assert len(rounds) < 20
    return result.json, rounds
