"""The manual's examples run. One that needs a model or a server is tested with its part."""

import re
import shlex

from helpers import code_block, code_blocks


def test_the_first_run_in_the_manual_works(workdir, cli):
    command = re.search("propara-eval (run .*)", code_block("sh", "--out runs/first"))[1]
    assert cli(*shlex.split(command, comments=True)).code == 0
    assert cli("score", "runs/first").code == 0


def test_the_python_examples_run_and_print_what_the_docs_say(workdir, capsys):
    namespace = {}
    for block in code_blocks("python", "# prints"):
        exec(block, namespace)
        promised = re.findall(r"# prints (.*)", block)
        assert capsys.readouterr().out.splitlines()[-len(promised) :] == promised
