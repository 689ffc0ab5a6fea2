"""The rows of the table: each feature, through each interface that has it."""

from dataclasses import dataclass

from cartella.study.options import DEFAULT_DOMAIN
from speed.interfaces.inputs import SPANS, gold_file
from speed.interfaces.timers import Timer, command, page, python, until_link

MODELS = ["gemma3:4b", "gemma3:12b", "qwen3:8b"]
GOLD, SPAN_GOLD, IN_SPANS = gold_file(DEFAULT_DOMAIN), gold_file(SPANS), f"--domain {SPANS}"
RULES = "--model rules --host {host}"
GRID = f"{RULES} --model {' --model '.join(MODELS)} --prompt complete"

IMPORTS = "import cartella, pandas"
READ_NOTES = f"{IMPORTS}; notes = pandas.read_excel('export.xlsx')"
READ_ANSWERS = (
    f"{IMPORTS}; gold = pandas.read_json('{GOLD}', lines=True); "
    "answers = pandas.read_json('answers.jsonl', lines=True)"
)
ONE_NOTE = "cartella.extract(['ps f peso3180'], model='rules')"
ANOTHER_NOTE = "cartella.extract(['tc urg m, no diabete'], model='rules')"


@dataclass(frozen=True)
class Row:
    timer: Timer
    input: str = ""
    """The key of INPUTS for what it reads. A row with none has one size."""
    after: str = ""
    """The row whose files it starts from. Without one, it starts from a new study."""


def cartella(line: str, input: str = "", after: str = "") -> Row:
    return Row(command(f"cartella {line}"), input, after)


ROWS = {
    "help": cartella("--help"),
    "init": cartella("init new"),
    # The server lacks most of the roster's models, which is a problem to `doctor`.
    "doctor": Row(command("cartella doctor --host {host}", exits=(0, 1)), "gold"),
    "codebook": cartella("codebook fields.csv --domain ward", "fields"),
    "sample": cartella("sample export.xlsx", "rows"),
    "sample-add": cartella("sample export.xlsx --add --host {host}", "rows", "sample"),
    "annotate": Row(until_link("cartella annotate export.xlsx"), "rows", "sample"),
    "apply-correction": cartella(f"apply correction export.xlsx -o clean.xlsx {RULES}", "rows"),
    "apply-extraction": cartella(f"apply extraction export.xlsx -o values.xlsx {RULES}", "rows"),
    "review": Row(until_link("cartella review values.xlsx"), "rows", "apply-extraction"),
    "dataset": cartella("dataset values.xlsx -o dataset.sav --by id", "rows", "apply-extraction"),
    "explore": cartella("explore export.xlsx", "rows"),
    "subgroups": cartella("subgroups values.xlsx", "rows", "apply-extraction"),
    "apply-gold": cartella(f"apply extraction {GOLD} -o answers.jsonl {RULES}", "gold"),
    "score": cartella(
        f"score extraction --gold {GOLD} --answers answers.jsonl", "gold", "apply-gold"
    ),
    "compare": cartella(
        f"compare extraction answers.jsonl {GOLD} --gold {GOLD}", "gold", "apply-gold"
    ),
    "race": cartella(f"race extraction {GRID}", "gold"),
    # It exits with 1 if its choice misses the scorecard.
    "freeze": Row(command(f"cartella freeze extraction {RULES}", (0, 1)), "gold", "pytest-rules"),
    "report": cartella("report", "gold", "pytest-models"),
    "learn-correction": cartella("learn correction", "lessons"),
    "learn-extraction": cartella("learn extraction", "lessons"),
    "learn-ner": cartella(f"learn ner {IN_SPANS}", "spans"),
    "ner-config": cartella(f"ner config {IN_SPANS}"),
    "ner-export": cartella(f"ner export {SPAN_GOLD} -o tasks.json", "gold"),
    "ner-export-iob2": cartella(f"ner export {SPAN_GOLD} -o tags.iob2", "gold"),
    "ner-import": cartella("ner import tasks.json -o imported.jsonl", "gold", "ner-export"),
    "ner-train": cartella(f"ner train dictionary {IN_SPANS}", "gold"),
    "ner-evaluate": cartella(
        f"ner evaluate dictionary {SPAN_GOLD} {IN_SPANS}", "gold", "ner-train"
    ),
    "ner-list": cartella("ner list", "gold", "ner-train"),
    "downstream": cartella(f"downstream --outcomes outcomes.csv {IN_SPANS} {RULES}", "gold"),
    "pytest-collect": Row(command("pytest benchmarks --collect-only --host {host}"), "gold"),
    "pytest-rules": Row(command(f"pytest benchmarks {RULES}"), "gold"),
    "pytest-agreement": Row(command(f"pytest benchmarks {RULES}"), "pairs"),
    "pytest-models": Row(command(f"pytest benchmarks {GRID}"), "gold"),
    "python-import": Row(python("import cartella")),
    "python-first-note": Row(python(ONE_NOTE, IMPORTS)),
    "python-next-note": Row(python(ANOTHER_NOTE, f"{IMPORTS}; {ONE_NOTE}")),
    "python-extract": Row(python("cartella.extract(notes, model='rules')", READ_NOTES), "rows"),
    "python-correct": Row(python("cartella.correct(notes, model='rules')", READ_NOTES), "rows"),
    "python-score": Row(
        python("cartella.score('extraction', gold=gold, answers=answers)", READ_ANSWERS),
        "gold",
        "apply-gold",
    ),
    "python-compare": Row(
        python("cartella.compare('extraction', answers, gold, gold=gold)", READ_ANSWERS),
        "gold",
        "apply-gold",
    ),
    "python-leaderboard": Row(python("cartella.leaderboard()", IMPORTS), "gold", "pytest-models"),
    "page-leaderboard": Row(page("reports/out/leaderboard.html"), "gold", "pytest-models"),
    "page-explore": Row(page(".cartella/explore.html"), "rows", "explore"),
}
