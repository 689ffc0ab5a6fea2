"""Subgroups: planted ones are found, none are invented, and an empty field is never a value."""

import csv
from statistics import median, quantiles

import numpy as np
import pytest
from helpers import SECRET, in_process, owner_only, write_jsonl
from sklearn.metrics import adjusted_rand_score

from cartella.analysis.subgroups.mixture import MISSING, fit_mixture
from cartella.analysis.subgroups.profiles import field_column
from cartella.errors import UserError

DELIVERIES = ["spontaneo", "cesareo", "cesareo urgente"]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def birth(random, group):
    """Well, small, or acidotic. Within a group, no field depends on another."""
    normal = random.normal
    return {
        "tipologia_parto": DELIVERIES[group if random.random() < 0.7 else random.integers(3)],
        "peso_neonato": f"{normal([3.4, 1.9, 3.3][group], 0.3):.3f}",
        "lunghezza_neonato": f"{normal([50, 42, 50][group], 2):.0f}",
        "circonferenza_cranica": f"{normal([35, 30, 35][group], 1.2):.0f}",
        "pH": f"{normal([7.3, 7.3, 7.0][group], 0.06):.2f}",
        "lattato_mmol_L": f"{random.lognormal([1, 1, 2.3][group], 0.4):.1f}",
        "apgar1": f"{min(9, normal([9, 7, 4][group], 0.8)):.0f}",
        "diabete": "sì, gestazionale" if random.random() < 0.2 else "no",
        "dottore": SECRET,
    }


def births(groups, missing=0.5):
    random = np.random.default_rng(0)
    return [
        {name: value for name, value in birth(random, group).items() if random.random() > missing}
        for group in groups
    ]


@pytest.fixture
def cluster(tmp_path):
    def run(values, *options, texts=None):
        texts = texts or [f"{SECRET} {n}" for n in range(len(values))]
        notes = [{"id": f"{SECRET}{n}", "text": text} for n, text in enumerate(texts)]
        answers = [
            {"id": note["id"]} | ({"status": "timeout"} if fields is None else {"fields": fields})
            for note, fields in zip(notes, values, strict=True)
        ]
        write_jsonl(tmp_path / "notes.jsonl", notes)
        write_jsonl(tmp_path / "values.jsonl", answers)
        command = "subgroups", "notes.jsonl", "--values=values.jsonl", "--table=out.csv", *options
        output = in_process(*command).output
        assert SECRET not in output
        with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
            return output, list(csv.DictReader(file))

    return run


PLANTED = [0, 0, 0, 0, 0, 1, 1, 1, 2, 2] * 80


def test_planted_groups_are_found_with_half_of_the_cells_empty(cluster):
    output, rows = cluster(births(PLANTED))
    placed = [(true, row["subgroup"]) for true, row in zip(PLANTED, rows, strict=True)]
    placed = [pair for pair in placed if pair[1]]
    assert len(placed) > 0.8 * len(rows)
    assert adjusted_rand_score(*zip(*placed, strict=True)) > 0.85
    assert {number for _, number in placed} == {"1", "2", "3"}
    small, acidotic = (
        next(line for line in output.splitlines() if line[:2] == n) for n in ("2 ", "3 ")
    )
    assert "peso_neonato lower" in small
    assert "pH lower" in acidotic


def test_skewed_fields_and_different_forms_make_no_groups(cluster):
    forms = [("pH", "lattato_mmol_L", "apgar1"), ("peso_neonato", "diabete", "apgar1")]
    whole = births([0] * 1500, missing=0)
    output, rows = cluster(
        [{name: fields[name] for name in forms[n % 2]} for n, fields in enumerate(whole)]
    )
    assert "show no subgroups" in output
    assert {(row["subgroup"], row["status"]) for row in rows} == {("", "no_subgroups")}


def test_copies_of_a_note_are_no_evidence(cluster):
    output, rows = cluster(births([0] * 60, 0) * 30, texts=[f"nota {n}" for n in range(60)] * 30)
    assert "Clustered 60 distinct notes" in output
    assert "show no subgroups" in output
    assert len(rows) == 1800


def test_groups_that_are_only_asked_for_say_so(cluster):
    output, rows = cluster(births([0] * 200, 0), "--groups=2")
    assert "exist only because --groups" in output
    assert {row["subgroup"] for row in rows} >= {"1", "2"}


def test_every_row_is_accounted_for_in_any_order(cluster):
    values = [{"pH": "7.2"}, None, {}, {"pH": "alto", "apgar1": "9"}, *births(PLANTED[:200], 0.2)]
    texts = ["a", "b", " ", "c", *(f"nota {n}" for n in range(200))]
    output, rows = cluster(values, texts=texts)
    statuses = ["too_few_values", "not_extracted", "empty_note", "too_few_values", "ok"]
    assert [row["status"] for row in rows[:5]] == statuses
    assert "missing for 1 row: row 2." in output
    assert "go unused: pH 1." in output
    _, backwards = cluster(values[::-1], texts=texts[::-1])
    assert [row["probability"] for row in backwards[::-1]] == [row["probability"] for row in rows]


def test_the_page_profiles_only_what_is_filled(cluster, tmp_path, browse):
    values = births(PLANTED)
    _, rows = cluster(
        values, "--field=ph", "--field=apgar1", "--field=lattato_mmol_L", "--groups=2"
    )
    path = tmp_path / ".cartella/subgroups.html"
    page = browse(path)
    second = [fields for fields, row in zip(values, rows, strict=True) if row["subgroup"] == "2"]
    filled = [float(fields["pH"]) for fields in second if "pH" in fields]
    low, _, high = quantiles(filled, method="inclusive")
    cell = page.locator("tbody tr", has_text="pH").locator("td").last.inner_text()
    assert cell.startswith(f"{median(filled):.2f} ↓ ({low:.2f} to {high:.2f})")
    assert f"{len(filled)} filled, {len(filled) / len(second):.0%}" in cell
    assert page.locator("tbody tr").count() == 3
    assert (page.requested, page.complaints) == ([path.as_uri()], [])
    assert owner_only(path)


def test_shares_and_contrasts_are_of_the_filled(codebook):
    inside = np.arange(20) < 10
    values = [True] * 4 + [False] + [None] * 5 + [True] * 2 + [False] * 6 + [None] * 2
    diabetes = field_column(codebook, "diabete", values)
    assert dict(diabetes.summary(inside).shares) == {"sì": 0.8, "no": 0.2}
    contrast = diabetes.contrast(inside, ~inside)
    assert (contrast.level, contrast.inside, contrast.outside) == ("sì", 0.8, 0.25)
    apgar = field_column(codebook, "apgar1", [1, 2, 3, 4, 5] + [None] * 10 + [4, 5, 6, 7, 8])
    # Of the 25 pairs, one is higher and 22 are lower.
    assert apgar.contrast(inside, ~inside).effect == pytest.approx(-21 / 25)


def test_the_likelihood_and_its_penalty_leave_missing_cells_out():
    codes = np.array([[0, MISSING]] * 300 + [[1, 0]] * 50 + [[1, 1]] * 50)
    fitted = fit_mixture(codes, 1, seed=1)
    expected = 300 * np.log(0.75) + 100 * np.log(0.25) + 100 * np.log(0.5)
    assert fitted.log_likelihood == pytest.approx(expected)
    assert fitted.bic == pytest.approx(np.log(400) + np.log(100) - 2 * expected)


def test_values_come_from_the_rules_or_from_the_clean_table_itself(tmp_path):
    texts = [
        f"{'ps' if n % 2 else 'tc'} peso{1800 + n % 2 * 1500 + n} ph7,{10 + n % 2 * 20 + n % 9}"
        for n in range(90)
    ]
    # A column of the hospital's own does not make the file an output.
    write_jsonl(tmp_path / "notes.jsonl", [{"text": text, "sesso": "F"} for text in texts])
    by_rules = in_process("subgroups", "notes.jsonl").output
    in_process("apply", "extraction", "notes.jsonl", "-o", "clean.xlsx")
    by_table = in_process("subgroups", "clean.xlsx").output
    assert "come from the rules" in by_rules
    assert "come from clean.xlsx" in by_table
    assert by_rules.count("45 (50%)") == by_table.count("45 (50%)") == 2


@pytest.mark.parametrize(
    ("count", "options", "message"),
    [
        (20, [], "need 30 distinct notes"),
        (50, ["--field=pH"], "two or more"),
        (50, ["--field=pH", "--field=dottore"], "a name field cannot be clustered"),
        (50, ["--field=pH", "--field=apgr1"], "Did you mean 'apgar1'"),
        (50, ["--groups=9"], "allow 5 at most"),
        (50, ["--groups=many"], "auto, or a number"),
        (50, ["-o", "page.txt"], "must end in .html"),
        (50, ["--table=notes.jsonl"], "is the input"),
    ],
)
def test_mistakes_are_named(cluster, count, options, message):
    with pytest.raises(UserError, match=message):
        cluster(births([0] * count, 0), *options)
