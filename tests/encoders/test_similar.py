"""`cartella similar`, on a real encoder."""

import re

import pytest
from helpers import SECRET, in_process, owner_only, write_jsonl
from watched import watching

from cartella.errors import UserError
from cartella.models.encoder import load, revision
from cartella.scoring.words import embed
from cartella.study.folder import Study

BLEEDING = "grave emorragia dopo il parto, trasfusione di sangue"
ROWS = [
    ("a", "diabete gestazionale in terapia con insulina, ph 7,30"),
    ("b", BLEEDING),
    ("b", "taglio cesareo, abbondante perdita di sangue, ph 7,05"),
    ("c", BLEEDING),
    ("d", ""),
    ("e", f"parto spontaneo ph 7,02 <script>{SECRET}</script> \x1b[2J"),
]


@pytest.fixture
def similar(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_jsonl(tmp_path / "notes.jsonl", [{"id": SECRET + k, "text": text} for k, text in ROWS])
    return lambda *args: in_process("similar", "notes.jsonl", "--encoder=minilm", *args).output


def hits(output):
    return re.findall(r"^\d+ +(-?\d\.\d+) +rows? (.*)$", output, re.M)


def places(output):
    return [rows for _, rows in hits(output)]


def test_the_nearest_comes_first_and_copies_are_one_hit(similar, tmp_path):
    query = "la madre ha perso molto sangue ed è stata trasfusa"
    output = similar("--query", query, "--top=2")
    assert places(output) == ["2, 4", "3"]
    minilm = Study.find(tmp_path).roster.encoders["minilm"]
    cosine = embed(minilm, query) @ embed(minilm, BLEEDING)
    assert float(hits(output)[0][0]) == pytest.approx(cosine, abs=1e-3)
    assert "1 row with an empty note" in output
    assert SECRET not in output
    assert "sangue" not in output


def test_a_note_is_not_its_own_neighbour(similar):
    output = similar(f"--like={SECRET}c")
    assert places(output)[0] == "3"
    assert sorted(places(output)) == ["1", "3", "6"]
    assert "also in row 2" in output
    assert hits(similar("--like-row=4")) == hits(output)


def test_filters_come_before_the_top_and_an_empty_field_is_no_zero(similar):
    assert sorted(places(similar("--query", BLEEDING, "--where=pH<7,1", "--top=2"))) == ["3", "6"]
    both = similar("--query=parto", "--where=pH<7,1", "--where=tipologia_parto=ps")
    assert places(both) == ["6"]
    assert "pH < 7.1 holds in 2 of 5 rows; in 2 the field is empty" in both
    assert "No note is left" in similar("--query=parto", "--where=pH<6,5")


def test_a_failed_extraction_is_not_an_empty_field(similar, tmp_path):
    values = [{"id": SECRET + key, "fields": {"pH": "7.3"}} for key, _ in ROWS]
    values[0]["fields"], values[2]["fields"], values[2]["status"] = {}, {}, "timeout"
    write_jsonl(tmp_path / "values.jsonl", values)
    output = similar("--query=parto", "--values=values.jsonl", "--where=pH is empty")
    assert places(output) == ["1"]
    assert "come from values.jsonl" in output


def test_text_stays_text_in_the_page_and_the_terminal(similar, tmp_path):
    output = similar("--query=<img src=x>", "--show-text")
    assert f"<script>{SECRET}</script>  [2J" in output
    path = tmp_path / ".cartella/similar.html"
    page = path.read_text(encoding="utf-8")
    assert f"&lt;script&gt;{SECRET}" in page
    assert "<img" not in page
    assert "pH <b>7.02</b>" in page
    assert "paraphrase-multilingual-MiniLM-L12-v2" in page
    assert owner_only(path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "one of --query, --like and --like-row"),
        (["--query=a", "--like-row=1"], "one of --query"),
        (["--query= "], "is empty"),
        ([f"--like={SECRET}b"], "different notes, in rows 2, 3. Name one with --like-row"),
        ([f"--like={SECRET}z"], "no row has the id"),
        (["--like-row=5"], "row 5: the note is empty"),
        (["--like-row=7"], "from 1 to 6"),
        (["--query=a", "--encoder=mini"], "Did you mean 'minilm'"),
    ],
)
def test_mistakes_are_named(similar, options, message):
    with pytest.raises(UserError, match=message) as raised:
        similar(*options)
    assert SECRET not in str(raised.value)


def test_it_needs_no_network_and_only_its_page_holds_a_note(similar, tmp_path):
    # Fetched if need be, and then forgotten, so that it is loaded under watch.
    revision(Study.find(tmp_path).roster.encoders["minilm"])
    load.cache_clear()
    with watching(tmp_path) as watch:
        watch.give("notes.jsonl", (tmp_path / "notes.jsonl").read_bytes())
        watch.run("similar notes.jsonl --encoder minilm --like-row 6 --where pH<7,1 -o near.html")
        watch.run("similar notes.jsonl --encoder minilm --like-row 5", code=2)
        watch.check("near.html", derived=[".cartella/embeddings.sqlite"])
