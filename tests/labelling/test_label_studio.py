import json
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from annotated import SAMPLES, TEXT, marked, task, write_tasks
from helpers import PYTEST, SECRET, edit, figures, in_process, owner_only, write_jsonl

from cartella.errors import UserError
from cartella.study.folder import Study, init_study
from cartella.study.gold.notes import read_gold

PRIVATE = Path("fixtures/cardiology/private")
ALL_THREE = {"iperteso": "HY", "diabete": "NODB", "FE 45%": "EF"}


@pytest.fixture(autouse=True)
def _in_a_study(tmp_path, monkeypatch):
    """Not through pytester, which unloads the libraries that a command imported."""
    init_study(tmp_path)
    monkeypatch.chdir(tmp_path)


def ner(*args):
    result = in_process("ner", *args)
    assert result.exit_code == 0, result.output
    assert SECRET not in result.output.lower()
    return result.output


def refusal(*args):
    with pytest.raises(UserError) as caught:
        ner(*args)
    assert SECRET not in str(caught.value).lower()
    return str(caught.value)


def cardiology():
    return Study.find(Path.cwd()).domain("cardiology")


def imported(source, *args, out=Path("gold.jsonl"), keep=False):
    """The gold, from tasks or from a file. What the command said is in `imported.said`."""
    if not keep:
        out.unlink(missing_ok=True)
    path = write_tasks(Path(), source) if isinstance(source, list) else source
    imported.said = ner("import", path, "-o", out, *args)
    return read_gold([out], cardiology().codebook, any_label=True)


def visits(numbers, **data):
    return [task(number, f"{TEXT} Visita {number}.", **data) for number in numbers]


def splits(notes):
    return {note.id: note.split for note in notes}


def test_an_export_is_gold_that_the_benchmark_reads():
    out = PRIVATE / "gold.jsonl"
    notes = imported(SAMPLES / "export.json", "--annotator", "1", "--split", "dev", out=out)
    assert [note.fields for note in notes] == [
        {"HY": "present", "DB": "absent", "COPD": "absent", "NYHA": "3", "EF": "45"},
        {"DY": "present", "FA": "present"},
        {},
    ]
    assert "No span gives RS, FL, PM, BBSx, BBDx" in imported.said
    assert owner_only(out, PRIVATE)
    assert (PRIVATE / ".gitignore").read_text() == "*\n"
    options = "--domain=cardiology", "--model=rules", "-k", "test_extraction or test_ner"
    run = subprocess.run([*PYTEST, *options], capture_output=True, text=True, check=False)
    assert (run.returncode, "2 passed" in run.stdout) == (0, True), run.stdout
    for metric in ("norm_f1", "span_f1"):
        assert figures(Path(), metric)["rules", "lexer"]["notes"] == "3"


def test_the_labels_tell_the_domain_unless_it_is_stated():
    assert imported([task(1)])[0].fields == {"HY": "present"}
    assert "--domain cardiology" in imported.said
    wrong = refusal("import", "export.json", "-o", "a.jsonl", "--domain", "obstetrics")
    assert "its labels are those of cardiology, and not of obstetrics" in wrong
    misplaced = refusal("import", "export.json", "-o", PRIVATE / "a.jsonl", "--domain=obstetrics")
    assert "is in the folder of cardiology" in misplaced


def test_another_scheme_of_labels_has_no_fields_and_is_not_the_domains_gold():
    (note,) = imported([task(1, marks={"iperteso": "ety"})])
    assert (note.fields, marked(note)) == (None, {"iperteso": "ety"})
    assert "it has spans and no fields" in imported.said
    assert "unknown label 'ety'" in refusal("import", "export.json", "-o", PRIVATE / "a.jsonl")
    assert not (PRIVATE / "a.jsonl").exists()


def test_a_misspelt_label_is_refused_until_it_is_renamed():
    tasks = [task(1), task(2, marks={"diabete": "NoDB", "FE": "Note"})]
    message = refusal("import", write_tasks(Path(), tasks), "-o", "gold.jsonl")
    assert "task 2: unknown label 'NoDB'. Did you mean 'NODB'?" in message
    assert "Also unknown: Note." in message
    notes = imported(tasks, "--label", "NoDB=NODB", "--label", "Note=")
    assert (notes[1].fields, marked(notes[1])) == ({"DB": "absent"}, {"diabete": "NODB"})
    assert "OLD=NEW" in refusal("import", "export.json", "-o", "a.jsonl", "--label", "Note")


def test_fields_that_nobody_labelled_are_unscored():
    (note,) = imported([task(1, marks=ALL_THREE)], "--fields", "HY, DY,DB,CODP")
    assert note.fields == {"HY": "present", "DB": "absent"}
    assert note.unscored == {"RS", "FA", "FL", "PM", "BBSx", "BBDx", "NYHA", "EF"}
    assert "No span gives" not in imported.said
    message = refusal("import", "export.json", "-o", "a.jsonl", "--fields", "hy")
    assert "--fields: unknown field 'hy'. Did you mean 'HY'?" in message


def test_a_span_with_no_value_is_unscored():
    text = "Pregressa FA. Oggi nega fibrillazione. FE conservata."
    (note,) = imported(
        [task(1, text, {"FA": "FA", "fibrillazione": "NOFA", "FE conservata": "EF"})]
    )
    assert (note.fields, note.unscored) == ({"FA": "present"}, {"EF"})
    assert "EF in 1 note" in imported.said


def test_a_fifth_is_test_and_new_tasks_move_no_note():
    first = splits(imported(visits(range(100, 300))))
    assert 25 <= list(first.values()).count("test") <= 55
    assert splits(imported(visits(range(400, 0, -1)))).items() >= first.items()


def test_a_patient_and_a_text_stay_on_one_side():
    originals = [
        visit for n in range(30) for visit in visits(range(3 * n, 3 * n + 3), group=f"p{n}")
    ]
    copies = [task(100 + n, f"{TEXT}  visita {3 * n}.", group=f"q{n}") for n in range(30)]
    notes = imported([*originals, *copies])
    sides = [{note.split for note in notes if note.group[1:] == str(n)} for n in range(30)]
    assert {frozenset(group) for group in sides} == {frozenset({"dev"}), frozenset({"test"})}


def test_the_patient_is_found_by_a_usual_name_and_its_lack_is_told():
    assert {note.group for note in imported(visits(range(3), Paziente="p"))} == {"p"}
    assert "--group-column" not in imported.said
    imported(visits(range(3)))
    assert "--group-column" in imported.said


def test_an_edit_that_shifts_an_imported_span_is_caught():
    imported([task(1, marks=ALL_THREE)])
    edit(Path("gold.jsonl"), f'"text": "{TEXT[:12]}', f'"text": "Pz. {TEXT[:12]}')
    with pytest.raises(UserError, match="Was the note edited"):
        read_gold([Path("gold.jsonl")], cardiology().codebook)


def test_a_given_split_draws_in_the_patients_other_notes():
    for side in ("dev", "test"):
        notes = imported([*visits([1], group="p"), *visits([2], group="p", split=side)])
        assert [note.split for note in notes] == [side, side]
    torn = [*visits([1], group="p", split="dev"), *visits([2], group="p", split="test")]
    assert [note.split for note in imported(torn)] == ["dev", "test"]
    assert "in both dev and test" in imported.said
    assert [note.split for note in imported(torn, "--split", "test")] == ["test", "test"]


def test_gold_is_replaced_only_when_asked_and_keeps_its_splits():
    imported(visits(range(20)), "--split", "test")
    before = Path("gold.jsonl").read_bytes()
    assert "pass --replace" in refusal("import", "export.json", "-o", "gold.jsonl")
    bad = write_tasks(Path(), [task(1, marks={"iperteso": "HY", "FE": "FE"})])
    assert "unknown label" in refusal("import", bad, "-o", "gold.jsonl", "--replace")
    assert Path("gold.jsonl").read_bytes() == before
    sides = [note.split for note in imported(visits(range(40)), "--replace", keep=True)]
    assert (set(sides[:20]), set(sides[20:])) == ({"test"}, {"dev", "test"})
    assert "is the input" in refusal("import", "gold.jsonl", "-o", "gold.jsonl", "--replace")


@pytest.mark.parametrize("side", ["dev", "test"])
def test_a_second_file_of_gold_agrees_with_the_first(side):
    imported(visits([1], group="p"), "--split", side, out=PRIVATE / "first.jsonl")
    assert "has the id of" in refusal("import", "export.json", "-o", PRIVATE / "again.jsonl")
    imported(visits([2], group="p"), out=PRIVATE / "second.jsonl")
    assert splits(cardiology().gold) == {"task-1": side, "task-2": side}


def test_iob2_is_split_by_document_and_never_by_sentence():
    blocks = [f"iperteso B-HY\n{number} O\n\n" for number in range(40)]
    Path("a.txt").write_text("".join(blocks))
    assert {note.split for note in imported(Path("a.txt"))} == {"dev"}
    assert "a split by sentence would leak" in imported.said
    assert {note.split for note in imported(Path("a.txt"), "--split", "test")} == {"test"}
    Path("a.txt").write_text("-DOCSTART- O\n".join(blocks))
    assert {note.split for note in imported(Path("a.txt"))} == {"dev", "test"}


@pytest.fixture
def gold():
    text = f" {SECRET} 🙂 Fibr.\r\nAtriale; ipertesodiabetico. FE=45% # x = O"
    quotes = {"Fibr.\r\nAtriale": "FA", "iperteso": "HY", "diabetico": "DB", "FE=45%": "EF"}
    spans = [
        [text.index(quote), text.index(quote) + len(quote), name] for quote, name in quotes.items()
    ]
    rows = [
        {"id": f"{SECRET} 1&è", "group": "p=1", "split": "test", "text": text, "spans": spans},
        {"id": 2, "text": "Nulla.\0", "spans": [], "source": "synthetic"},
        {"id": 3, "text": "Senza etichette."},
    ]
    return write_jsonl(Path("own.jsonl"), rows)


@pytest.mark.parametrize("name", ["tasks.json", "gold.iob2"])
def test_ids_groups_splits_and_spans_survive_the_round_trip(gold, name):
    def kept(note):
        return note.id, note.group, note.split, note.synthetic, note.spans

    said = ner("export", gold, "-o", name)
    assert ("Left out 1 note with no `spans` (row 3)" in said) == (name == "gold.iob2")
    assert owner_only(name)
    notes, before = imported(Path(name)), read_gold([gold], cardiology().codebook)
    assert list(map(kept, notes)) == list(map(kept, before[:2]))
    assert notes[0].fields == {"HY": "present", "DB": "present", "FA": "present", "EF": "45"}
    assert notes[0].text == before[0].text


def test_iob2_whose_tokens_were_edited_is_spaced_anew(gold):
    ner("export", gold, "-o", "gold.iob2")
    edit(Path("gold.iob2"), "=\tI-EF\n", "")
    assert marked(imported(Path("gold.iob2"))[0])["FE 45 %"] == "EF"


def test_iob2_of_one_split(gold):
    ner("export", gold, "-o", "dev.conll", "--split", "dev")
    assert Path("dev.conll").read_text() == (
        "-DOCSTART-\tid=2&split=dev&source=synthetic&spacing=xx+\tO\n\nNulla\tO\n.\tO\n\n"
    )


def test_imported_gold_keeps_its_own_fields():
    row = {"id": "a", "text": TEXT, "spans": [[9, 17, "HY"]], "corrected": "c", "split": "test"}
    rows = [row | {"fields": {"EF": 50}}, row | {"id": "b"}]
    notes = imported(write_jsonl(Path("own.jsonl"), rows), "--domain", "cardiology")
    assert [(note.fields, note.corrected, note.split) for note in notes] == [
        ({"EF": "50"}, "c", "test"),
        ({"HY": "present"}, "c", "test"),
    ]


def test_notes_become_tasks_whose_predictions_are_not_gold():
    Path("notes.csv").write_text(f'id;paziente;anamnesi\n007;p;"{TEXT}"\n8;p;\n', encoding="utf-8")
    options = "--domain=cardiology", "--model=rules", "--group-column=paziente"
    said = ner("export", "notes.csv", "-o", "tasks.json", *options)
    assert "Left out 1 row with no note (row 3)" in said
    (exported_task,) = json.loads(Path("tasks.json").read_text(encoding="utf-8"))
    assert exported_task["data"] == {"text": TEXT, "note_id": "007", "group": "p"}
    assert "no annotated task" in refusal("import", "tasks.json", "-o", "gold.jsonl")
    (prediction,) = exported_task["predictions"]
    assert prediction["model_version"] == "rules"
    view = ElementTree.fromstring(ner("config").partition("</View>")[0] + "</View>")
    assert {(each["from_name"], each["to_name"]) for each in prediction["result"]} == {
        (view.find("Labels").get("name"), view.find("Text").get("name"))
    }
    (note,) = imported([exported_task | {"annotations": [prediction]}])
    assert (note.id, note.group, marked(note)) == ("007", "p", ALL_THREE)


def test_the_answers_of_apply_are_not_exported_as_annotations():
    write_jsonl(Path("notes.jsonl"), [{"id": "a", "text": TEXT}])
    in_process("apply", "ner", "notes.jsonl", "-o", "out.csv", "--domain=cardiology")
    assert "not taken for gold" in ner("export", "out.csv", "-o", "tasks.json")
    assert list(json.loads(Path("tasks.json").read_text(encoding="utf-8"))[0]) == ["data"]


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        (["-o", "a.iob2"], "has no note with `spans`"),
        (["-o", "a.iob2", "--model", "rules"], "IOB2 holds only gold"),
        (["-o", "a.xlsx"], "must end in .json or .iob2"),
        (["-o", "a.json", "--split", "dev"], "has notes with no split"),
        (["-o", "a.json", "--group-column", "cf"], "no column 'cf'"),
        (["-o", "taken.json"], "pass --replace"),
    ],
)
def test_a_mistaken_export_writes_nothing(args, expected):
    write_jsonl(Path("notes.jsonl"), [{"id": "a", "text": TEXT}])
    Path("taken.json").touch()
    assert expected in refusal("export", "notes.jsonl", *args)
    assert not list(Path().glob("a.*"))


def test_the_configuration_has_every_label_and_escapes_the_codebook():
    edit(cardiology().folder / "codebook.toml", "ritmo sinusale:", r"<b>\"RS\" & \u0007</b>:")
    ner("config", "--domain", "cardiology", "-o", "config.xml")
    labels = {tag.get("value"): tag for tag in ElementTree.parse("config.xml").iter("Label")}
    assert list(labels) == list(cardiology().codebook.span_labels)
    assert labels["RS"].get("hint").startswith('<b>"RS" &  </b>:')
    assert len({tag.get("background") for tag in labels.values()}) == len(labels)
    assert "pass --replace" in refusal("config", "-o", "config.xml")


def test_sample_and_export_read_a_split_column_alike(tmp_path):
    splits = {"Train": "dev", " validation ": "dev", "val": "dev", "dev": "dev", "TEST": "test"}
    rows = [{"id": name.strip(), "text": f"nota {name}", "split": name} for name in splits]
    notes = write_jsonl(tmp_path / "notes.jsonl", rows)
    in_process("sample", notes, "-o", "sample.jsonl")
    in_process("ner", "export", notes, "-o", "tasks.json")
    sampled = map(json.loads, (tmp_path / "sample.jsonl").read_text().splitlines())
    exported = (
        exported_task["data"] for exported_task in json.loads((tmp_path / "tasks.json").read_text())
    )
    for found in (sampled, exported):
        assert {note["text"]: note["split"] for note in found} == {
            f"nota {name}": split for name, split in splits.items()
        }
