"""The recipe in the docs for a Hugging Face `Trainer`."""

import pytest
import transformers
from helpers import code_block
from sklearn.metrics import f1_score
from support import tiny
from support.tiny import few

pytestmark = pytest.mark.slow

models = tiny.models


def test_compute_metrics_gives_the_f1_of_the_trainers_answers(models, tmp_path):
    recipe = {}
    exec(code_block("python", "def examples_of"), recipe)
    gold = few("presence")
    tokenizer = transformers.AutoTokenizer.from_pretrained(models["bert"], pad_token="[MASK]")
    examples = recipe["examples_of"](gold, tokenizer)
    transformers.set_seed(0)
    trainer = transformers.Trainer(
        transformers.AutoModelForSequenceClassification.from_pretrained(models["bert"]),
        transformers.TrainingArguments(
            tmp_path, learning_rate=0.005, num_train_epochs=4, save_strategy="no", use_cpu=True
        ),
        train_dataset=examples,
        processing_class=tokenizer,
        compute_metrics=recipe["metrics_on"](gold),
    )
    trainer.train()
    logits, labels, metrics = trainer.predict(examples)
    assert set(logits.argmax(-1)) == {0, 1}
    assert metrics["test_f1"] == pytest.approx(100 * f1_score(labels, logits.argmax(-1)))
