import json

import pytest
from helpers import SECRET, owner_only, write_jsonl
from hypothesis import example, given, settings
from hypothesis import strategies as st

from cartella.errors import UserError
from cartella.files import text
from cartella.study.folder import Study
from cartella.study.gold.notes import read_gold

ROW = {"id": "007", "text": f"obesità {SECRET}", "corrected": "è", "fields": {"obesita": "sì"}}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\n\n  \n"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, codebook, encoding, end):
    lines = (json.dumps(ROW | {"id": note_id}, ensure_ascii=False) for note_id in ("007", "8"))
    (path := tmp_path / "gold.jsonl").write_bytes(end.join(lines).encode(encoding))
    notes = [(n.id, n.text, n.corrected, n.fields) for n in read_gold([path], codebook)]
    assert notes == [(note_id, ROW["text"], "è", {"obesita": "sì"}) for note_id in ("007", "8")]


# A symbol only after a digit: `È°` in Windows-1252 is also valid UTF-8, and nothing can tell.
PIECES = [*"abcTCPS0139 àèéìòùÈ.,+-/", "1°", "5µ", "9€"]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(PIECES)).map("".join), st.sampled_from(["utf-8", "cp1252"]))
@example("bCµ", "utf-8")
def test_noisy_italian_is_never_misread(tmp_path_factory, note, encoding):
    line = json.dumps({"id": "1", "text": note}, ensure_ascii=False)
    (path := tmp_path_factory.getbasetemp() / "noisy").write_bytes(line.encode(encoding))
    assert text.read_text(path) == line


def test_numbers_stay_as_typed_and_blanks_are_empty(tmp_path, codebook):
    (path := tmp_path / "gold.jsonl").write_text(
        '{"id": 12345678901234567, "text": "a\u2028b", "split": " Test", "corrected": null,'
        ' "fields": {"peso_neonato": 3.300, "pH": null, "sesso": " ", "apgar1": NaN,'
        ' "diabete": true}}',
        encoding="utf-8",
    )
    [note] = read_gold([path], codebook)
    assert (note.id, note.text, note.split) == ("12345678901234567", "a\u2028b", "test")
    assert (note.corrected, note.fields) == (None, {"peso_neonato": "3.300", "diabete": "true"})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"fields": {"pH": "72.8"}}, "field pH: must be a number from 6 to 8"),
        ({"fields": {"pH": SECRET}}, "field pH: must be a number"),
        ({"fields": {"ph": "7.2"}}, "unknown field 'ph'. Did you mean 'pH'?"),
        ({"fields": {"sesso": SECRET}}, "field sesso: must be one of M, F"),
        ({"fields": {"data_nascita": "31/02/2019"}}, "field data_nascita: must be a real date"),
        ({"fields": {"apgar": "8/9", "apgar1": "7"}}, "field apgar: disagrees with apgar1"),
        ({"fields": {"diabete": SECRET}}, 'field diabete: must be "sì"'),
        ({"fields": {"pH": [SECRET]}}, "field pH: is a list"),
        ({"unscored": ["peso"]}, "unknown field 'peso'"),
        ({"split": "tset"}, "key split"),
        ({"Split": "test"}, "Did you mean 'split'?"),
        ({"fields": None, "feilds": {}}, "Did you mean 'fields'?"),
        ({"fields": None, "pH": "7.2"}, "belongs inside"),
        ({"text": None}, "key text: is missing"),
        ({"text": "a" * 100_001}, "at most 100000 characters"),
        ({"corrected": " "}, "key corrected: is blank"),
        ({"id": "007"}, "repeats the id of"),
        ({"version": 2}, "upgrade cartella"),
    ],
)
def test_a_mistake_is_named_by_file_row_and_field(tmp_path, codebook, change, message):
    path = write_jsonl(tmp_path / "gold.jsonl", [ROW, ROW | {"id": SECRET} | change])
    with pytest.raises(UserError) as caught:
        read_gold([path], codebook)
    assert str(caught.value).startswith(f"{path}, row 2")
    assert message in str(caught.value)
    assert SECRET not in str(caught.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"id": "1", "text": "ps', "row 1, column 21: is not valid JSON"),
        (b'[{"id": "1", "text": "ps"}]', "must be one {...} object"),
        (b'{"id": "1", "text": "a", "text": "b"}', "'text' is given twice"),
        (b'{"id": "1", "text": "\\ud83d"}', "key text"),
        (b"PK\x03\x04\x14\x00\x00\x00\x08\x00", "is not a text file"),
        (b"[" * 100_000, "row 1"),
    ],
    ids=["truncated", "array", "repeated key", "half a character", "workbook", "nested"],
)
def test_a_broken_file_gets_one_message(tmp_path, codebook, content, message):
    (path := tmp_path / "gold.jsonl").write_bytes(content)
    with pytest.raises(UserError) as caught:
        read_gold([path], codebook)
    assert message in str(caught.value)


def test_joined_files_are_read_whole(tmp_path, codebook):
    first, second = (json.dumps(ROW | {"id": name}, ensure_ascii=False) + "\n" for name in "12")
    (path := tmp_path / "gold.jsonl").write_bytes(
        b"".join(line.encode("utf-8-sig") for line in (first, second))
    )
    assert [note.corrected for note in read_gold([path], codebook)] == ["è", "è"]


def test_an_oversized_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MAX_FILE_MB", 1)
    (path := tmp_path / "gold.jsonl").write_bytes(b" " * (2**20 + 1))
    with pytest.raises(UserError, match="over the limit of 1 MB"):
        text.read_text(path)


def test_private_gold_is_used_instead_and_closed_to_others(study):
    (private := study / "fixtures/obstetrics/private").chmod(0o755)
    assert len(Study.find(study).domain("obstetrics").gold) == 4
    assert owner_only(private)


@pytest.mark.parametrize("name", ["gold.xls", "gold.jsonl.txt"])
def test_private_gold_in_another_format_is_never_passed_over(study, name):
    private = study / "fixtures/obstetrics/private"
    (private / "gold.jsonl").rename(private / name)
    with pytest.raises(UserError, match=f"{name}: is not read as gold"):
        _ = Study.find(study).domain("obstetrics").gold
