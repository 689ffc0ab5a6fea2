"""`--where`, and what `topics` and `similar` refuse before they need an encoder."""

import sys

import pytest
from helpers import SECRET, in_process, write_jsonl

from cartella.analysis.similar import read_filter, subtype_hints
from cartella.errors import UserError
from cartella.study.codebook import normalise


@pytest.mark.parametrize(
    ("where", "passing", "failing"),
    [
        ("ph<7,1", ["7.09", "6,9"], ["7.10", "", "acido"]),
        ("pH >= 7.1", ["7.10", "7.3"], ["7.09", ""]),
        ("peso_neonato<=2500 g", ["2.500", "1800"], ["2.501", "3300 g", ""]),
        ("peso_neonato>2500", ["2.6"], ["2.5", ""]),
        ("base_excess_mmol_L<-12", ["-12.5"], ["-3", "13", ""]),
        ("apgar1=0", ["0"], ["1", ""]),
        ("apgar1!=9", ["0", "8"], ["9", ""]),
        ("apgar==8-9", ["8/9"], ["9/8", ""]),
        ("codice_ambulatoriale=3", ["03"], ["04", ""]),
        ("data_nascita<1/2/2020", ["31/01/2020", "05/12/2019"], ["01/02/2020", ""]),
        ("tipologia_parto=tc", ["cesareo"], ["cesareo urgente", "spontaneo", ""]),
        ("tipologia_parto=tc | tc urg", ["cesareo", "cesareo urgente"], ["spontaneo", ""]),
        ("diabete=si", ["sì", "sì, gestazionale"], ["no", ""]),
        ("diabete=no", ["no"], ["sì", ""]),
        ("diabete!=sì", ["no"], ["sì", ""]),
        ("extra~Familiarita", ["familiarità per diabete"], ["podalico", ""]),
        ("diabete is filled", ["no", "sì"], [""]),
        ("pH IS empty", [""], ["7.1", "acido"]),
    ],
)
def test_values_are_compared_through_the_codebook(codebook, where, passing, failing):
    condition = read_filter(codebook, where, 1)
    passed = [
        value
        for value in passing + failing
        if condition.passes(value, normalise(codebook, condition.field, value) if value else None)
    ]
    assert passed == passing


def test_a_filter_says_how_it_was_understood(codebook):
    assert read_filter(codebook, "PESO_NEONATO<2500", 1).text == "peso_neonato < 2.5 kg"
    narrow, wide = (
        read_filter(codebook, f"tipologia_parto={value}", 1) for value in ("tc", "tc|urgente")
    )
    assert "cesareo urgente is another value" in subtype_hints(codebook, narrow)[0]
    assert not subtype_hints(codebook, wide)


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("pH", "is not a condition"),
        ("pH=", "is not a condition"),
        ("pH=<7", "is not a condition"),
        ("peso_neonatto<3", "Did you mean 'peso_neonato'"),
        (f"pH<{SECRET}", "cannot be read as pH. Write a number"),
        (f"dottore={SECRET} and pH<7", "its own --where"),
        (f"sesso={SECRET}", "one of M, F"),
        ("sesso<M", "have no order"),
        ("extra~a|", "cannot be read"),
    ],
)
def test_a_mistake_is_named_and_its_value_is_not(codebook, where, message):
    with pytest.raises(UserError, match=f"--where number 2: .*{message}") as raised:
        read_filter(codebook, where, 2)
    assert SECRET not in str(raised.value)


@pytest.mark.parametrize(
    ("command", "module", "extra"),
    [("topics", "bertopic", "topics"), ("similar", "sentence_transformers", "encoders")],
)
def test_a_missing_extra_names_its_install_command(tmp_path, monkeypatch, command, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    notes = write_jsonl(tmp_path / "notes.jsonl", [{"text": "ps"}])
    with pytest.raises(UserError, match=f"Add the `{extra}` extra .* pip install"):
        in_process(command, notes)
