"""A server on loopback that speaks OpenAI's protocol, answers from gold, and fails on request."""

import json
import random
import re
import threading
from collections.abc import Iterator
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
# What that usage costs at GPT-4o's prices.
COST = (100 * 2.5 + 10 * 10) / 1e6
USAGE_OF_A_TRIAL = {"prompt_tokens": 100, "completion_tokens": 1}
ORDINALS = ["first", "second", "third", "fourth", "fifth"]


class Response(NamedTuple):
    status: int
    body: object
    headers: tuple = ()


HANG_UP = Response(0, None)


def error(status, message="It went wrong.", **fields):
    return Response(status, {"error": {"message": message, **fields}})


def choice(content, finish_reason="stop", **fields):
    return {"message": {"content": content, **fields}, "finish_reason": finish_reason}


def completion(*choices, **fields):
    return Response(200, {"choices": list(choices), "usage": USAGE, **fields})


def question_in(body):
    """The first question, which a follow-up comes after."""
    return next(message["content"] for message in body["messages"] if message["role"] == "user")


def is_follow_up(body):
    return any(message["role"] == "assistant" for message in body["messages"])


def limit_of(body):
    return body.get("max_completion_tokens", body.get("max_tokens"))


def sentences_in(body):
    """The sentences asked about, without those of worked examples."""
    _, has_heading, text = body["messages"][0]["content"].rpartition("to work on:")
    return tuple(re.findall(r"^\[\d+\] (.*)$", text if has_heading else question_in(body), re.M))


class Oracle:
    """Reads a prompt as a model would, and looks up the answer. It shares no code with ours."""

    def __init__(self, gold, noise=0.0):
        self.gold, self.noise = gold, noise

    def __call__(self, body, seed):
        sentences, question = sentences_in(body), question_in(body)
        grids = [g for g in self.gold.grids if g.document.sentences[: len(sentences)] == sentences]
        if self.gold.task == "openpi":
            answer = "\n".join(" ".join(a.split()) for a in grids[0].tracks[len(sentences) - 1])
            return "Reasoning: Things change.\nAnswer:\n" * ("Think" in question) + (
                answer or "none"
            )
        if keys := re.search(r'these keys: (".*")', question):
            rows = map(self._row, grids[0].tracks)
            return json.dumps(dict(zip(json.loads(f"[{keys[1]}]"), rows, strict=True)))
        which, entity = re.search(r"(?:the (\w+) )?<([^<]*)>\?$", question).groups("first")
        grid = next(g for g in grids if entity in g.document.entities)
        named = zip(grid.document.entities, grid.tracks, strict=True)
        namesakes = [track for name, track in named if name == entity]
        track, step = namesakes[ORDINALS.index(which)], len(sentences)
        if (chance := random.Random(seed)).random() < self.noise:
            track, step = chance.choice(grid.tracks), chance.randint(1, len(track))
        answer = self._answer(question, track[:step])
        return f"Reasoning: It may move.\n**Answer:** {answer}" if "Think" in question else answer

    def _row(self, track):
        if self.gold.task == "presence":
            return [int(used) for used in track]
        return [track[0].before, *(change.after for change in track)]

    def _answer(self, question, so_far):
        if self.gold.task == "presence":
            return "Yes" if so_far[-1] else "No"
        action, _, after = so_far[-1]
        if "Where is" in question:
            return {"-": "not_exist", "?": "unknown"}.get(after, after)
        if action != "NONE":
            return action.title()
        if after != "-":
            return "Exist"
        return "Was_Destroyed" if any(c.action == "DESTROY" for c in so_far) else "Not_Created"


class Server(ThreadingHTTPServer):
    """`fault(body)` may return a response to give in place of the model's."""

    request_queue_size = 256

    def __init__(self, model, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.model, self.fault = model, lambda body: None
        self.bodies, self.keys, self.files, self.batches = [], set(), {}, {}
        # A batch of more requests fails. A slow batch is still running when first asked about.
        self.queue_limit, self.is_slow = 50_000, False
        # What a batch reports once created, and what its creation answers.
        self.batch_status, self.creation_fault = "completed", None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """Clients that time out or are killed break their connections."""

    def honest(self, body):
        seeds = [body.get("seed", 0) + index for index in range(body.get("n", 1))]
        return completion(*(choice(self.model(body, s)) for s in seeds), model=body["model"])

    def within_the_limit(self, body):
        """Every reply has ten tokens, so a limit of one cuts it off."""
        if limit_of(body) == 1:
            return completion(choice("M", "length"), usage=USAGE_OF_A_TRIAL)
        return self.honest(body)

    def chat(self, body):
        self.bodies.append(body)
        return self.fault(body) or self.within_the_limit(body)

    def complete(self, body):
        """Here `model` takes the body, and gives the choices."""
        self.bodies.append(body)
        return self.fault(body) or completion(*self.model(body), model=body["model"])

    def store(self, content):
        self.files[id := f"file-{len(self.files)}"] = content
        return id

    def create_batch(self, file):
        requests = [json.loads(line) for line in self.files[file].splitlines()]
        assert len({request["custom_id"] for request in requests}) == len(requests)
        random.Random(0).shuffle(requests)
        lines = {"output_file_id": [], "error_file_id": []}
        is_too_large = len(requests) > self.queue_limit
        for request in [] if is_too_large else requests:
            status, body, _ = self.chat(request["body"])
            result = {"response": {"status_code": status, "body": body}, "error": None}
            if not status:
                result = {"response": None, "error": {"code": "batch_expired", "message": "Late."}}
            line = json.dumps({"custom_id": request["custom_id"], **result})
            lines["output_file_id" if status == 200 else "error_file_id"].append(line)
        batch = {"id": f"batch-{len(self.batches)}", "input_file_id": file}
        batch |= {k: self.store("\n".join(v).encode()) for k, v in lines.items() if v}
        if is_too_large:
            batch["status"] = "failed"
            batch["errors"] = {"data": [{"code": "token_limit_exceeded", "message": "Enqueued."}]}
        self.batches[batch["id"]] = batch | {"is_new": self.is_slow}
        return self.creation_fault or Response(200, batch | {"status": "validating"})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        data = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.keys.add(self.headers["Authorization"])
        self.server.headers = self.headers
        if self.path == "/v1/chat/completions":
            self._send(self.server.chat(json.loads(data)))
        elif self.path == "/v1/completions":
            self._send(self.server.complete(json.loads(data)))
        elif self.path == "/v1/batches":
            self._send(self.server.create_batch(json.loads(data)["input_file_id"]))
        elif self.path == "/v1/files":
            head = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
            (part,) = [p for p in message_from_bytes(head + data).walk() if p.get_filename()]
            self._send(Response(200, {"id": self.server.store(part.get_payload(decode=True))}))
        else:
            self._send(error(404))

    def do_GET(self):
        _, _, kind, *rest = self.path.partition("?")[0].split("/")
        known = getattr(self.server, kind)
        if not rest:
            self._send(Response(200, {"data": list(known.values()), "has_more": False}))
        elif rest[0] not in known:
            self._send(error(404))
        elif kind == "files":
            self._send(Response(200, known[rest[0]]))
        else:
            running = {"status": "in_progress"} if known[rest[0]].pop("is_new", False) else {}
            usual = {"status": self.server.batch_status}
            self._send(Response(200, usual | known[rest[0]] | running))

    def _send(self, response):
        status, body, headers = response
        if not status:
            self.close_connection = True
            return
        if isinstance(body, Iterator):
            self._drip(body)
            return
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for header in (("Content-Type", "application/json"), *headers):
            self.send_header(*header)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def _drip(self, chunks):
        self.send_response(200)
        self.send_header("Connection", "close")
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(chunk)

    def log_message(self, *arguments):
        pass
