"""Systems that do no work, and so show what a score is worth."""

from cartella.study.codebook import Codebook
from cartella.systems.answer import Answer, System


def baselines(codebook: Codebook) -> dict[str, System]:
    free_text = [name for name, field in codebook.fields.items() if field.type == "text"]

    def empty(_: str) -> Answer:
        return Answer()

    def copy(note: str) -> Answer:
        """The note unchanged: as its own correction, and in the free-text fields."""
        return Answer(corrected=note, fields=dict.fromkeys(free_text, note) if note else {})

    return {"empty": empty, "copy": copy}
