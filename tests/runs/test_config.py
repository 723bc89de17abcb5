"""An experiment's file makes the plan that the flags make, and each mistake in it names its key."""

import json
from pathlib import Path
from random import Random

import pytest
from helpers import code_block, write

from propara_eval import score
from propara_eval.runs.config import Config
from propara_eval.runs.config_file import read_config

SERVER = "http://127.0.0.1:9/v1"
CHOICES = {
    "predictor": ["llm-direct", "llm-fewshot", "llm-grid", "rules", "logreg"],
    "gold": ["sample", "sample-recipes", "lab/data"],
    "model": ["A", "B-7b", "org/C"],
    "seed": [0, 1, 2],
    "prompts": ["default", "concise", "formal", "lab/terse"],
}
SINGLES = {"split": ["dev", "test"], "limit": [1, 2], "max-cost": [0.5, 80]}


@pytest.fixture(autouse=True)
def _lab(home, workdir, cli):
    Path("lab/terse").mkdir(parents=True)
    write("lab/terse/again.txt", "Say it again.")
    cli("data", "export", "sample", "--out", "lab/data")


def jobs_of(text, **flags):
    write("lab/experiment.toml", text)
    return read_config(Path("lab/experiment.toml")).overridden_by(Config(**flags)).jobs()


@pytest.mark.parametrize("seed", range(12))
def test_any_mix_of_file_and_flags_makes_the_plan_of_the_flags(seed, cli):
    random = Random(seed)

    def drawn():
        values = {k: random.sample(v, random.randint(1, 2)) for k, v in CHOICES.items()}
        values["predictor"] = sorted({*values["predictor"], "llm-direct"})
        return values | {key: [random.choice(each)] for key, each in SINGLES.items()}

    wanted, decoys = drawn(), drawn()
    flagged = random.sample(sorted(wanted), random.randint(0, len(wanted)))
    lines = ['out = "runs"', f'base_url = "{SERVER}"']
    for key in wanted:
        values = (decoys if key in flagged else wanted)[key]
        is_bare = key in SINGLES or (len(values) == 1 and random.random() < 0.5)
        lines.append(f"{key} = {json.dumps(values[0] if is_bare else values).replace('lab/', '')}")
    write("lab/experiment.toml", "\n".join([*lines, "[set]", "free = true"]))

    def planned(keys, *more):
        words = [word for key in keys for word in (f"--{key}", *wanted[key])]
        return cli("run", *words, *more, "--dry-run", "--json").json

    by_flags = planned(wanted, "--base-url", SERVER, "--out", "lab/runs", "--set", "free=true")
    assert planned(flagged, "--config", "lab/experiment.toml") == by_flags


def test_the_manuals_file_gives_each_model_its_own_address_and_settings():
    jobs = jobs_of(code_block("toml", "[models.Thinker]"), gold=["sample", "boxes"])
    assert [job.model_name for job in jobs] == ["Small"] * 9 + ["Thinker"] * 9
    own = {(job.settings["base_url"], job.settings["extra"]) for job in jobs}
    assert own == {("http://127.0.0.1:8000/v1", "{}"), (None, '{"reasoning_effort": "high"}')}
    assert {(job.cap, job.settings["examples"]) for job in jobs} == {(80, 2)}


TWO = """
predictors = ["llm-direct", "rules"]
gold = "sample"
prompts = ["default", "concise"]
seeds = [1, 2]
[set]
max_tokens = 50
[models.A]
model = "a"
max-tokens = 70
prompts = "terse"
[models.B]
model = "b"
predictors = ["llm-cot"]
seed = 7
"""


def test_a_models_table_overrides_the_top_and_a_flag_overrides_both():
    def summary(**flags):
        return [(job.label, job.settings.get("max_tokens")) for job in jobs_of(TWO, **flags)]

    assert summary() == [
        ("rules", None),
        ("llm-direct (A), wording lab/terse, seed 1", 70),
        ("llm-direct (A), wording lab/terse, seed 2", 70),
        ("llm-cot (B), seed 7", 50),
        ("llm-cot (B), wording concise, seed 7", 50),
    ]
    flags = {"prompts": ["formal"], "seeds": [3], "settings": {"max_tokens": "9"}}
    assert summary(**flags, predictors=["llm-grid"], model=["A", "z"]) == [
        ("llm-grid (z), wording formal, seed 3", 9),
        ("llm-grid (A), wording formal, seed 3", 9),
    ]
    assert summary(predictors=["rules"]) == [("rules", None)]
    assert summary(model=["b"]) == summary(model=["B"])


def test_a_model_may_have_its_own_data_and_limit():
    def summary(**flags):
        jobs = jobs_of(TWO + 'gold = ["data", "sample-recipes"]\nlimit = 2', seeds=[1], **flags)
        return {
            (job.model_name, job.gold.task, job.gold.name == "sample", job.limit) for job in jobs
        }

    on_sample = {(None, "location", True, None), ("A", "location", True, None)}
    assert summary() == on_sample | {("B", "location", False, 2), ("B", "presence", False, 2)}
    assert summary(gold=["sample"]) == on_sample | {("B", "location", True, 2)}
    assert {limit for *_, limit in summary(limit=1)} == {1}


def test_one_models_limit_cuts_no_other_row_short(cli):
    text = 'gold = "sample"\nout = "o"\n[models.A]\npredictors = "rules"\n'
    text += '[models.B]\npredictors = "logreg"\nlimit = 2'
    out = cli("run", "--config", write("e.toml", text)).out
    assert f"{score(next(Path('o').glob('rules*')))['document.f1']:.1f}" in out
    assert "limit2 is left out: it is limited to 2 documents" in out


START = 'predictors = ["llm-direct"]\n'
MODEL = '[models.A]\nmodel = "a"\n'


@pytest.mark.parametrize(
    ("text", "key", "fix"),
    [
        ('predicters = ["rules"]', "predicters", "'predictors'"),
        ('predictors = ["llm-drect"]', "predictors", "'llm-direct'"),
        ("predictors = []", "predictors", "leave the key out"),
        (START + 'predictor = "rules"', "predictor", "given twice"),
        (START + 'gold = "propra"', "gold", "'propara'"),
        (START + 'gold = "lab/data"', "gold", "the file's own folder"),
        (START + 'split = "validation"', "split", "choose from train"),
        (START + "limit = 0", "limit", "greater than or equal to 1"),
        (START + "seeds = [true]", "seeds", "integer"),
        (START + 'prompts = ["consise"]', "prompts", "'concise'"),
        (START + 'max_cost = "$80"', "max_cost", "Give: float"),
        (START + "temperature = 1", "temperature", "under [set]"),
        (START + "force = true", "force", "as --force"),
        (START + 'models = ["a"]', "models", "[models.NAME]"),
        (START + "[set]\ntemperature = [0, 1]", "set.temperature", "one value"),
        (START + "[models.A]\ntemperature = 1", "models.A", 'model = "NAME"'),
        (START + '[models.gpt-5.4]\nmodel = "a"', "models.gpt-5", '[models."gpt-5.4"]'),
        (START + '[models.L-3.1-8B]\nmodel = "a"', "models.L-3", '[models."L-3.1-8B"]'),
        (START + '[set]\nout = "x"', "set.out", "above the first"),
        (START + "seeds = [1]\n[set]\nseed = 2", "set.seed", "Keep one"),
        (START + 'prompts = "formal"\n[set]\nwording = "concise"', "set.wording", "Keep one"),
        (START + '[models.A]\nmodel = ""', "models.A.model", "It is empty"),
        (START + MODEL + "temprature = 1", "models.A.temprature", "'temperature'"),
        (START + MODEL + "max_tokens = 0", "models.A.max_tokens", "greater than"),
        (START + MODEL + 'gold = "boxs"', "models.A.gold", "'boxes'"),
        (START + MODEL + "limit = 0", "models.A.limit", "greater than"),
        (START + MODEL + "max_cost = 5", "models.A.max_cost", "above the first"),
        (START + MODEL + 'predictors = "cot"', "models.A.predictors", "llm-cot"),
        ('predictors = ["rules"]\n' + MODEL, "models.A", "takes a model"),
    ],
)
def test_a_mistake_names_its_key_and_the_fix(text, key, fix, cli):
    result = cli("run", "--config", write("lab/e.toml", text), "--base-url", SERVER, "--dry-run")
    assert result.code == 2
    assert f"lab/e.toml, at {key}: " in result.err
    assert fix in result.err


def test_two_names_for_one_system_are_refused(cli):
    write("e.toml", START + MODEL + '[models.B]\nmodel = "a"\nconcurrency = 2')
    result = cli("run", "--config", "e.toml", "--gold", "sample", "--base-url", SERVER, "--dry-run")
    assert "A and B are the same model" in result.err
