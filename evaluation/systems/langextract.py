"""LangExtract as a system, on the same model and server as `quoted`, with two examples."""

import json
import os
from pathlib import Path

import langextract as lx

CACHE = True
HOST = os.environ.get("LANGEXTRACT_HOST", "http://127.0.0.1:8080/v1")
MODEL = "smollm3:3b"
# As for cartella's own prompts, only a loop meets this.
REPLY_TOKENS = 900
TASK = (
    "Estrai dal testo i campi elencati, solo se riguardano il paziente e il testo li riporta. "
    "Come testo dell'estrazione copia le parole esatte; nell'attributo value metti il valore.\n"
)


def _field_line(name, field, language):
    values = field.values or ((language.yes[0], language.no[0]) if field.kind.deniable else ())
    unit = f" (in {field.unit})" if field.unit else ""
    allowed = f". Valori: {', '.join(values)}" if values else ""
    return f"- {name}: {field.description}{unit}{allowed}"


def _examples(codebook):
    """Those of the domain that has this codebook's fields."""
    for path in Path(__file__).parents[1].glob("*/peer_examples.jsonl"):
        for line in path.read_text(encoding="utf-8").splitlines():
            example = json.loads(line)
            if example["fields"].keys() <= codebook.fields.keys():
                text, quotes = example["text"], example["quotes"]
                extractions = [
                    lx.data.Extraction(name, quotes[name], attributes={"value": value})
                    for name, value in example["fields"].items()
                ]
                extractions.sort(key=lambda found: text.find(found.extraction_text))
                yield lx.data.ExampleData(text, extractions)


def extract(note, codebook):
    fields = codebook.fields.items()
    lines = (_field_line(name, field, codebook.language) for name, field in fields)
    server = {"base_url": HOST, "api_key": "none", "temperature": 0}
    config = lx.factory.ModelConfig(
        MODEL, "openai", provider_kwargs=server | {"max_output_tokens": REPLY_TOKENS}
    )
    document = lx.extract(
        note, TASK + "\n".join(lines), list(_examples(codebook)), config=config, show_progress=False
    )
    values = {}
    for found in document.extractions:
        value = (found.attributes or {}).get("value") or found.extraction_text
        place = found.char_interval
        if found.extraction_class in codebook.fields and place and isinstance(value, str):
            # Its own alignment gives the quote, and what it cannot align is left out.
            quote = note[place.start_pos : place.end_pos]
            values.setdefault(found.extraction_class, {"value": value, "quote": quote})
    return values
