import re
import subprocess
import sys

import pytest

import entropic_scree as es

pexpect = pytest.importorskip("pexpect")
requires_pty = pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")

SCRIPT = """
import numpy as np, entropic_scree as es
random = np.random.default_rng(0)
table = random.normal(size=(500, 3)).repeat(5, axis=1) + 0.5 * random.normal(size=(500, 15))
def run():
    result = es.scree(table, interactive_mode=True, bipolar_top_n=2)
    pole = result.bipolar_modules["Axis_1"].positive_anchor
    ranks = result.k_roots, result.k_extended
    print("Got", *ranks, result.rank_diagnostics.selection, len(pole))
"""
AUTOMATIC = "Got 2 2 automatic 2"


def spawn_in_terminal(script):
    return pexpect.spawn(sys.executable, ["-c", SCRIPT + script], encoding="utf-8", timeout=60)


def answer_prompts(child, *exchanges):
    for question, answer in exchanges:
        child.expect_exact(question)
        child.sendline(answer)


@requires_pty
def test_prompt_previews_retries_and_confirms():
    with spawn_in_terminal("import matplotlib; matplotlib.use('Agg'); run()") as child:
        child.expect(r"(?s)3 factors.*k_triple_tap.*Scree.*#+ +k_roots, k_extended")
        answer_prompts(child, ("primary axes [2]: ", "5"), ("signal axis [5]: ", "3"))
        child.expect_exact("k_roots is 5 and k_extended is 3")
        answer_prompts(child, ("primary axes [2]: ", "two"))
        child.expect_exact("got 'two'")
        answer_prompts(child, ("[2]: ", "3"), ("[3]: ", "99"), ("[2]: ", "3"), ("[3]: ", "4"))
        child.expect(r"(?s)k_roots +2 +3\s+k_extended +2 +4.*gravity of axis 3")
        answer_prompts(child, ("[Y/n]: ", "what"), ("[Y/n]: ", "n"), ("[3]: ", ""), ("[4]: ", "6"))
        answer_prompts(child, ("[Y/n]: ", "y"))
        child.expect_exact("Got 3 6 user_confirmed 2")


@requires_pty
def test_enter_confirms_and_eof_keeps_the_automatic_ranks_without_matplotlib():
    with spawn_in_terminal("import sys; sys.modules['matplotlib'] = None; run(); run()") as child:
        answer_prompts(child, ("[2]: ", ""), ("[2]: ", ""), ("[Y/n]: ", ""))
        child.expect_exact("Got 2 2 user_confirmed 2")
        answer_prompts(child, ("[2]: ", "3"))
        child.expect_exact("[3]: ")
        child.sendeof()
        child.expect_exact(AUTOMATIC)


@requires_pty
def test_background_job_is_not_prompted():
    with spawn_in_terminal(
        "import os\nif os.fork(): os.wait()\nelse: os.setpgid(0, 0); run()"
    ) as child:
        child.expect_exact(AUTOMATIC)


def test_open_stdin_pipe_does_not_block():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", SCRIPT + "run()"], **pipes) as child:
        assert child.wait(60) == 0
        assert re.search(
            f"(?s)^3 factors.*Scree.*stdin gives no input.*{AUTOMATIC}", child.stdout.read()
        )


def test_update_prints_only_in_interactive_mode(table, capsys):
    before = es.scree(table)
    before.update(3, 5)
    assert capsys.readouterr() == ("", "")
    after = before.update(3, 5, interactive_mode=True)
    assert re.search(f"aig +{before.aig:.4g} +{after.aig:.4g}\n", capsys.readouterr().out)
    assert after.rank_diagnostics.selection == "posthoc_user_selection"
