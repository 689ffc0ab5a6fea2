"""Cues for a domain with no cue lists: the codebook's own names, aliases and words."""

import re
from collections.abc import Iterable

from cartella.study.codebook import Codebook
from cartella.study.cues import Cue, Cues, Scope


def plain_cues(codebook: Codebook) -> Cues:
    def words(phrases: Iterable[str]) -> tuple[str, ...]:
        return tuple(filter(None, (" ".join(re.findall(r"[^\W_]+", one)) for one in phrases)))

    cues = []
    for name, field in codebook.fields.items():
        if field.type == "category":
            spellings = {one: words([one, *field.aliases.get(one, ())]) for one in field.values}
            cues += [Cue(field=name, value=k, words=v) for k, v in spellings.items() if v]
        elif field.type == "condition" and (own := words([name, *field.details[:1]])):
            cues.append(Cue(field=name, words=own))
        elif field.type not in ("condition", "text") and (own := words([name])):
            titles = words(codebook.language.titles) * (field.type == "name")
            cues.append(Cue(field=name, labels=own + titles))
    worded = tuple(dict.fromkeys(cue.field for cue in cues if cue.words))
    no, doubt = words(codebook.language.no), words(codebook.language.doubt)
    scopes = {
        "negated": Scope(fields=worded, denies=True, opens=no, closes=no, links=()),
        "doubted": Scope(fields=worded, opens=doubt, closes=doubt, links=()),
    }
    return Cues(
        cues=tuple(cues), scopes=scopes, negations=tuple(one for one in no if " " not in one)
    )
