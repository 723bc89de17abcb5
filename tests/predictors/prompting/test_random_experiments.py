"""Random commands in one experiment, against a server that keeps the true bill.

For a long run: MONEY_SEEDS=100 MONEY_STEPS=40 pytest -s, on this file.
"""

import json
import multiprocessing
import os
import random
import re
import sqlite3
import sys
import threading
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from support import loopback
from support.loopback import Response, choice, completion, error, is_follow_up, question_in

from propara_eval.cli import main
from propara_eval.runs.store import account_in

pytestmark = pytest.mark.slow

SEEDS, STEPS = int(os.environ.get("MONEY_SEEDS", 2)), int(os.environ.get("MONEY_STEPS", 14))
# The last is a hosted snapshot, whose replies also go to the store that experiments share.
MODELS = ["A", "B", "gpt-4o-2024-08-06"]
PREDICTORS, GOLDS = ["llm-direct", "llm-selfcons"], ["mine", "other"]
INPUT, OUTPUT, CONCURRENCY = 5, 1000, 4
PLACES = ["pond", "sky", "soil", "cup"]
STORE = Path("runs/replies.sqlite")

_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(
    ["propara_eval.predictors.prompting.presets", "propara_eval.boards.sweep", "genai_prices.data",
     "openai.resources", "pytest"]
)  # fmt: skip


def _command(arguments, folder, environment):
    from propara_eval.predictors.prompting.backends import sender

    os.chdir(folder)
    os.environ.update(environment)
    sender.FIRST_DELAY = 0.001
    sys.stdout = sys.stderr = open("said.txt", "w", buffering=1)  # noqa: PTH123, SIM115
    main(arguments)


def answer(body, seed):
    """It depends on the request alone, so a misplaced reply changes the predictions."""
    if seed % 5 == 0 and not is_follow_up(body):
        return "Hm?"
    options = PLACES if "Where is" in question_in(body) else ["MOVE", "EXIST", "CREATE"]
    return "Answer: " + random.Random(body["model"] + str(seed)).choice(options)


class Shop(loopback.Server):
    """It bills each response, and may kill its client."""

    def __init__(self):
        super().__init__(answer)
        self.lock, self.busy = threading.RLock(), 0
        self.bill, self.sales, self.batched_costs = 0.0, [], {}
        self.chance, self.failing, self.down = random.Random(0), 0.0, None
        self.calls_left, self.kill, self.factor = None, None, 1

    def called(self):
        with self.lock:
            self.calls_left = self.calls_left and self.calls_left - 1
            if self.calls_left == 0:
                self.calls_left = None
                self.kill()

    def store(self, content):
        self.called()
        return super().store(content)

    def chat(self, body):
        self.called()
        with self.lock:
            draw = self.chance.random()
            if body["model"] == self.down or draw < self.failing:
                return error(self.chance.choice([429, 500, 503]))
            samples, limit = body.get("n", 1), body["max_completion_tokens"]
            written = samples * min(1 + body["seed"] % 10, limit)
            usage = {"prompt_tokens": 100, "completion_tokens": written}
            cost = self.factor * (100 * INPUT + written * OUTPUT) / 1e6
            self.bill += cost
            if draw < 1.2 * self.failing:  # It is billed, but sells nothing.
                return completion(*[choice(None, "error")] * samples, usage=usage, cost=cost)
            asked = body["model"], str(body["messages"]), limit
            self.sales += [(*asked, body["seed"] + sample) for sample in range(samples)]
            return Response(200, self.within_the_limit(body).body | {"usage": usage, "cost": cost})

    def create_batch(self, file):
        with self.lock:
            self.factor = 0.5
            response = super().create_batch(file)
            self.factor = 1
            for name in ("output_file_id", "error_file_id"):
                for line in self.files.get(response.body.get(name), b"").splitlines():
                    result = json.loads(line)
                    cost = result["response"]["body"].get("cost", 0)
                    self.batched_costs[file, result["custom_id"]] = cost
        return response

    def process_request_thread(self, *arguments):
        with self.lock:
            self.busy += 1
        try:
            super().process_request_thread(*arguments)
        finally:
            with self.lock:
                self.busy -= 1

    def wait_until_idle(self):
        time.sleep(0.03)
        while self.busy:
            time.sleep(0.01)


def write_gold(name, chance):
    """The two corpora share two of their paragraphs. Only the labels depend on the chance."""
    things = ["ice", "rain", "salt", "sand"] if name == "mine" else ["ice", "rain", "ash"]
    lines = [
        {
            "para_id": thing,
            "sentence_texts": [f"The {thing} falls.", f"The {thing} rests."],
            "participants": [thing],
            "states": [chance.choices(PLACES, k=3)],
        }
        for thing in things
    ]
    Path(name).mkdir(exist_ok=True)
    Path(name, "test.jsonl").write_text("\n".join(map(json.dumps, lines)))


class Lab:
    def __init__(self, shop, chance):
        self.shop, self.chance, self.cap = shop, chance, chance.choice([0.1, 0.2, 0.4])
        self.latest, self.counts = self.any_command(), Counter()
        # What was billed for the requests in flight at kills, and the samples that they may hold.
        self.lost, self.may_repeat, self.kills = 0.0, Counter(), 0
        rates = {"input": INPUT, "output": OUTPUT, "batch_factor": 0.5}
        prices = {"format_version": 1, "date": "2027", "models": dict.fromkeys(MODELS, rates)}
        Path("prices.json").write_text(json.dumps(prices))
        for name in GOLDS:
            write_gold(name, chance)

    def some(self, items):
        return self.chance.sample(items, self.chance.randint(1, len(items)))

    def any_command(self):
        chance = self.chance
        spellings = ["{}", "{}/", "./{}", f"{Path.cwd()}/{{}}", f"../{Path.cwd().name}/{{}}"]
        golds = [chance.choice(spellings).format(name) for name in self.some(GOLDS)]
        limit = ["--limit", chance.randint(1, 3)] if chance.random() < 0.3 else []
        batch = ["--batch"] if chance.random() < 0.35 else []
        eager = ["--set", "keep_going=true"] if chance.random() < 0.5 else []
        out = chance.choice(["runs", "runs/", f"{Path.cwd()}/runs"])
        return [
            "--predictor", *self.some(PREDICTORS), "--model", *self.some(MODELS), "--gold", *golds,
            *limit, *batch, *eager, "--out", out,
        ]  # fmt: skip

    def run(self, command, home="home"):
        settings = [
            "prices=prices.json",
            "max_tokens=10",
            f"concurrency={CONCURRENCY}",
            "retries=2",
        ]
        settings += ["wait=0"]
        settings += ["samples=2"] if "llm-selfcons" in command else []
        arguments = ["run", *command, "--base-url", self.shop.url, "--max-cost", self.cap]
        environment = {"PROPARA_EVAL_HOME": str(Path(home).resolve())}
        process = _processes.Process(
            target=_command,
            args=([*map(str, arguments), "--set", *settings], Path.cwd(), environment),
        )
        # A moment later, it may be storing a reply.
        self.shop.kill = threading.Timer(self.chance.choice([0, 0.002, 0.01]), process.kill).start
        process.start()
        process.join(120)
        self.shop.wait_until_idle()
        return process.exitcode, Path("said.txt").read_text()

    def step(self):
        chance, shop = self.chance, self.shop
        if chance.random() < 0.25:
            write_gold(chance.choice(GOLDS), chance)
            self.counts["edits"] += 1
        if chance.random() < 0.25:
            self.cap = round(self.cap + chance.choice([0.05, 0.2]), 2)
        if chance.random() < 0.65:  # Otherwise the last command is given again.
            self.latest = self.any_command()
        shop.failing = chance.choice([0, 0, 0.1, 0.4])
        shop.down = chance.choice([None, None, None, *MODELS[:2]])
        shop.batch_status = chance.choice(["completed", "in_progress"])
        shop.calls_left = chance.randint(1, 10) if chance.random() < 0.45 else None
        self.run_and_check(self.latest)

    def run_and_check(self, command):
        shop, sold_before = self.shop, len(self.shop.sales)
        code, said = self.run(command)
        assert code in (0, 2, -9), said
        assert "Traceback" not in said
        self.counts.update({"commands": 1, f"exit {code}": 1, "at the cap": "could pass" in said})
        account = account_in(STORE)
        unseen = shop.bill - account.billed - self.uncollected()
        if code == -9:
            assert (
                -1e-6 < unseen - self.lost < CONCURRENCY * (100 * INPUT + 20 * OUTPUT) / 1e6 + 1e-6
            )
            self.lost, self.kills = unseen, self.kills + 1
            self.may_repeat.update(shop.sales[sold_before:])
        elif account.used:
            (reported,) = re.findall(r"experiment in .* has cost \$([\d.]+\d)", said)
            assert float(reported) == pytest.approx(account.billed, abs=0.005001)
        assert unseen == pytest.approx(self.lost, abs=1e-6)
        assert shop.bill - 1e-6 <= account.used <= self.cap
        repeats = Counter(shop.sales) - Counter(set(shop.sales))
        assert not repeats - self.may_repeat
        assert repeats.total() <= 2 * CONCURRENCY * self.kills
        self.counts["bought again"] = repeats.total()
        return code

    def uncollected(self):
        if not STORE.exists():
            return 0
        with closing(sqlite3.connect(STORE)) as store:
            pending = store.execute("SELECT file, id FROM pending").fetchall()
        return sum(self.shop.batched_costs.get(request, 0) for request in pending)

    def finish(self):
        """With money and a sound server, every run ends as it would have in one go."""
        shop, self.cap = self.shop, 100
        shop.failing, shop.down, shop.calls_left, shop.batch_status = 0, None, None, "completed"
        everything = ["--predictor", *PREDICTORS, "--model", *MODELS, "--gold", *GOLDS, "--json"]
        assert self.run_and_check([*everything, "--out", "runs"]) == 0
        resumed, self.counts["sold"] = Path("said.txt").read_text(), len(shop.sales)
        assert self.uncollected() == 0
        _, clean = self.run([*everything, "--out", "clean"], home="another-home")
        assert predictions_in(resumed) == predictions_in(clean)
        assert len(predictions_in(clean)) == len(PREDICTORS) * len(MODELS) * len(GOLDS)


def predictions_in(said):
    return [
        Path(each, "predictions.tsv").read_text() for each in re.findall('"folder": "(.*)"', said)
    ]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_cap_holds_the_total_is_true_and_nothing_is_bought_twice(seed):
    with Shop() as shop:
        lab = Lab(shop, random.Random(seed))
        for _ in range(STEPS):
            lab.step()
        lab.finish()
        shop.shutdown()
    print(json.dumps(lab.counts))
