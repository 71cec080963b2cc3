import ast
import re
from pathlib import Path

import pytest

import predtask as package
from helpers import default_protocol, edit, predtask, record_run
from predtask.analysis.report.references import REFERENCES
from predtask.core.design.loading import load_protocol
from predtask.core.study import Study
from predtask.tasks.bandit.report.references import REFERENCES as OF_BANDIT
from predtask.tasks.prediction.report.references import REFERENCES as OF_PREDICTION
from reports import soup

CITATION = re.compile(r"([A-Z]\w+)(?: et al\.| and [A-Z]\w+)?(?:'s \(|, | \()((?:19|20)\d\d)\b")
QUICK = ("--out", "fits", "--model", "rw", "--no-pooling")


def methods():
    """Each heading's paragraphs."""
    section, parts = next(x for x in soup("fits").select("section") if x.h2.text == "Methods"), {}
    for heading in section.select("h3"):
        parts[heading.text] = [x.text for x in heading.find_next_siblings("p") if x.find_previous("h3") is heading]
    return parts


def prose():
    return " ".join(text for heading, texts in methods().items() if heading != "References" for text in texts)


def test_every_citation_that_methods_can_make_has_a_reference_and_none_is_spare():
    root = Path(package.__file__).parent
    files = [*root.glob("analysis/report/methods*.py"), *root.glob("analysis/report/plan.py")]
    files += [*root.glob("analysis/report/screening.py"), *root.glob("tasks/*/report/*methods.py")]
    nodes = (
        x for path in [*files, *root.glob("tasks/*/report/design.py")] for x in ast.walk(ast.parse(path.read_bytes()))
    )
    texts = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    works = [*REFERENCES, *OF_BANDIT, *OF_PREDICTION]
    assert {found for text in texts for found in CITATION.findall(text)} == {
        (x.surnames[0], str(x.year)) for x in works
    }
    assert all(any(map(work.is_cited_in, texts)) for work in works)
    assert all(work.bibtex.isascii() and work.bibtex.count("{") == work.bibtex.count("}") for work in works)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("template", "options", "some"),
    [
        ([], ["--model", "adaptive_ph", "--habits", "none"], {"Diederen", "Armstrong", "Bell", "Holm", "Vehtari"}),
        (["--template", "volatility"], ["--model", "vkf", "--no-pooling"], {"Piray", "Diederen", "Bell"}),
        ([], ["--task", "bandit", "--model", "heuristic", "--no-pooling"], {"Daw"}),
    ],
    ids=["default", "volatility", "bandit"],
)
def test_the_list_and_the_bibtex_have_just_what_the_text_cites(template, options, some):
    predtask("init", ".", *template)
    edit("conditions/protocol.toml", "# groups =", "groups =")
    predtask("simulate", "--participants", 10, "--out", "sim", *options[:2])
    predtask("fit", "sim", "--out", "fits", *options)
    citations, (*listed, software, _) = set(CITATION.findall(prose())), methods()["References"]
    assert some <= {name for name, _ in citations} and "predtask, version" in software
    assert [re.match(r"(\w+),.*?\((\d+)\)", each).groups() for each in listed] == sorted(citations)
    keys = re.findall(r"^@\w+\{(\w+),", Path("fits/references.bib").read_text(encoding="ascii"), re.MULTILINE)
    assert keys == [*(name.lower() + year for name, year in sorted(citations)), "predtask"]
    assert list(methods())[:4] == ["Participants", "Task", "Scanning", "Models"]
    assert not re.search(r"\w_\w|\w:\w|\b(nu|vkf|heuristic|nan|None)\b", prose())
    assert "10 participants (5 in the group A and 5 in the group B)" in prose()


def test_the_waits_are_the_protocol_s_and_the_control_trials_those_of_the_runs(study):
    record_run("data", task="practice", kind="pilot")
    record_run("data", task="practice", kind="pilot", run=2)
    for run in (1, 2, 3):
        record_run("data", run=run, discard=4)
    predtask("fit", *QUICK)
    assert "a delay of 2.1 to 5.25 s" in prose() and "8 to 9 of the 42 trials were control" in prose()
    assert "drawn at random and paid" in prose() and "which followed 4 that were discarded" in prose()
    predtask("fit", *QUICK, "--task", "practice")
    assert "paid" not in prose() and "Scanning" not in methods()


@pytest.mark.parametrize(("kind", "said"), [("online", "No payment depended"), ("scanned", "no step for payment")])
def test_nobody_is_said_to_have_been_paid_without_that_step(study, kind, said):
    edit("conditions/protocol.toml", ', "payment"]', "]")
    protocol = load_protocol(Study(study))
    assert protocol != default_protocol()
    record_run("data", kind=kind, protocol=protocol)
    predtask("fit", *QUICK)
    assert said in prose() and "£" not in prose() and "and paid" not in prose()
