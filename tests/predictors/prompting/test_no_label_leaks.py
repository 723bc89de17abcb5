"""The labels of the tested split reach no prompt and no prediction."""

import json
import os
from random import Random

import pytest
from support.loopback import choice, completion
from support.prompting import right_model, stored_predictions

from propara_eval import load_gold

pytestmark = pytest.mark.slow


def relabelled(line, random):
    row = json.loads(line)
    others = {"states": ["attic", "?", "-"], "gold": [0, 1], "contents": [[], ["cup"]]}
    for field in others.keys() & row.keys():
        row[field] = [random.choices(others[field], k=len(track)) for track in row[field]]
    if "answers" in row:
        row["answers"] = ["hue of moon was pale before and mauve afterwards"]
    row.pop("combined", None)
    return json.dumps(row) + "\n"


@pytest.mark.parametrize("seed", range(int(os.environ.get("LABEL_SEEDS", 12))))
def test_the_labels_tested_change_no_prompt_and_no_prediction(seed, cli, server, run, workdir):
    """The model sees only its prompt, and some of its replies are useless."""
    random = Random(seed)
    name = ["sample", "sample-recipes", "sample-openpi", "boxes"][seed % 4]
    is_a_grid = name in ("sample", "sample-recipes")
    scaffold = random.choice(["direct", "cot", "fewshot", *["grid", "selfcons"] * is_a_grid])
    settings = [f"examples={random.randint(0, 3)}", "keep_going=true"]
    settings += ["samples=2"] * (scaffold == "selfcons")
    model, seen = right_model(load_gold(name, "dev")), []
    useless = [choice("Hm?"), choice("So", "length"), choice(None, refusal="No.")]
    server.fault = lambda body: completion(
        *Random(str(body)).choices([choice(model(body, 0)), *useless], k=body.get("n", 1))
    )
    cli("data", "export", name, "-o", "data")
    for number in range(2):
        server.bodies.clear()
        result = run(f"gpt4o-{scaffold}", "--set", *settings, f"cache={number}.db", gold="data")
        assert result.code == 0, result.err
        asked = sorted(map(json.dumps, server.bodies))
        seen.append((asked, stored_predictions(workdir / str(number))))
        lines = (dev := workdir / "data/dev.jsonl").read_text().splitlines()
        dev.write_text("".join(relabelled(line, random) for line in lines))
    assert seen[0] == seen[1]
