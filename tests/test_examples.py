"""The examples in docstrings run, and every public name has one."""

import doctest
import inspect
from importlib import import_module

import pytest
from propara_eval.predictors import prompting
from support.source import FILES

import propara_eval

WITH_EXAMPLES = [name for name, path in FILES.items() if ">>> " in path.read_text()]
# Two examples need the published data, and a trained model.
SLOW = {"propara_eval.api.frames", "propara_eval.api.tracking"}


def run_examples(name):
    failed, attempted = doctest.testmod(import_module(name), optionflags=doctest.ELLIPSIS)
    assert attempted
    assert not failed


@pytest.mark.parametrize("name", sorted(set(WITH_EXAMPLES) - SLOW))
def test_the_examples_run(name):
    run_examples(name)


@pytest.mark.slow
def test_the_examples_of_the_frames_run(real_data, workdir):
    propara_eval.run("rules")
    run_examples("propara_eval.api.frames")


@pytest.mark.parametrize("package", [propara_eval, prompting])
def test_every_public_name_has_an_example(package):
    public = [getattr(package, name) for name in package.__all__ if name != "__version__"]
    assert [value for value in public if ">>> " not in inspect.getdoc(value)] == []
