"""Find, then judge: the rules find each mention, and a model answers a closed question about it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from cartella.backends.chat import Request, Status
from cartella.hashing import fingerprint
from cartella.lexer.candidate import TRUSTS, Candidate, Span
from cartella.lexer.lexer import Lexer
from cartella.lexer.reading import Reading, cells
from cartella.systems.answer import BETWEEN_VALUES, Answer, By, Flag, Kind, Value
from cartella.systems.caller import Caller, read_json_reply
from cartella.systems.flags import note_flags
from cartella.systems.joining import with_joined
from cartella.systems.passages import merged, passage
from cartella.systems.quotes import check_quote
from cartella.systems.search_words import add_search_words, read_search_words
from cartella.systems.system import Ask, System

# The answer that says that a passage gives the field no value.
NONE = "?"
MOST_WORDS, LONGEST_WORD = 12, 40
WORDS_SCHEMA = {
    "type": "array",
    "items": {"type": "string", "maxLength": LONGEST_WORD},
    "maxItems": MOST_WORDS,
}
# A field with more passages than this, and no value in them, is flagged for a person.
MOST_PASSAGES = 25
BETWEEN_PASSAGES = " \u2026 "


@dataclass(frozen=True, repr=False)
class Question:
    """What a prompt is shown. With no options, the answer is words of the passage."""

    field: str
    kind: Literal["words", "condition", "choice", "open"]
    options: Sequence[str] = ()
    none: str = NONE


@dataclass(frozen=True, repr=False)
class Inquiry:
    """A question about some passages, and the value that each answer stands for."""

    question: Question
    spans: Sequence[Span]
    answers: dict[str, Candidate] = field(default_factory=dict)


class FindThenJudge(System):
    def __init__(self, lexer: Lexer, caller: Caller, words_path: Path) -> None:
        self._plain, self._caller, self.prompt = lexer, caller, caller.prompt
        self._codebook, self._words_path = lexer.codebook, words_path

    @cached_property
    def _words(self) -> dict[str, list[str]]:
        return read_search_words(self._words_path).by_field(self._codebook)

    @cached_property
    def _lexer(self) -> Lexer:
        return Lexer(self._plain.domain, self._words) if any(self._words.values()) else self._plain

    @property
    def fingerprint(self) -> str:
        return fingerprint(sorted(self._words.items()))

    @cached_property
    def warm_up(self) -> Request:
        return self._caller.request("", 0, {"type": "string"})

    def prepare(self, ask: Ask) -> None:
        kept, written = read_search_words(self._words_path), {}
        for name, wording in self._plain.wordings.items():
            # The language knows the words for an age and a sex, and a domain for what it has tuned.
            known = wording.is_age or wording.sexes or name in self._plain.grammar.tuned
            if known or self._codebook.fields[name].parts or kept.covers(self._codebook, name):
                continue
            request = self._caller.request("", 0, WORDS_SCHEMA, question=Question(name, "words"))
            words = read_json_reply(ask(request), WORDS_SCHEMA)
            if not isinstance(words, Status):
                plain = (" ".join(re.findall(r"[\w'-]+", word)) for word in words)
                written[name] = list(dict.fromkeys(filter(None, plain)))
        if written:
            add_search_words(self._words_path, self._codebook, written)
            for stale in ("_words", "_lexer"):
                vars(self).pop(stale, None)

    def requests(self, note: str, repeat: int = 0) -> list[Request]:
        inquiries = self._inquiries(self._lexer.read(note)).values()
        return [self._request(note, repeat, own[0]) for own in inquiries]

    def _request(self, note: str, repeat: int, inquiry: Inquiry) -> Request:
        question = inquiry.question
        schema: dict[str, Any] = {"type": "string"}
        if question.options:
            schema["enum"] = [*question.options, question.none]
        text = BETWEEN_PASSAGES.join(
            " ".join(note[start:end].split()) for start, end in inquiry.spans
        )
        return self._caller.request(text, repeat, schema, question=question)

    def _inquiries(self, reading: Reading) -> dict[str, list[Inquiry]]:
        """For each field that the rules cannot vouch for, its questions, the likeliest first.

        Fields that share a passage come together, so that the server reads it once.
        """
        voided = {name for fields in reading.voids.values() for name in fields}
        found = {
            name: own
            for name in self._codebook.fields
            if name not in voided and (name not in reading.chosen or name in reading.doubts)
            if (own := list(self._about(reading, name)))
        }
        return dict(sorted(found.items(), key=lambda pair: pair[1][0].spans[0]))

    def _about(self, reading: Reading, name: str) -> Iterator[Inquiry]:
        spec = self._codebook.fields[name]
        mentions = [
            mention
            for mention in (*reading.candidates.get(name, ()), *reading.leads.get(name, ()))
            if mention.plausible and not mention.scope_sure
        ]
        mentions.sort(key=lambda mention: (not mention.live, TRUSTS.index(mention.trust)))
        for group in _groups(reading, mentions, together=not spec.kind.deniable):
            spans = merged([passage(reading, mention) for mention in group])
            answers = self._answers(reading, name, group, spans)
            kind: Any = "condition" if spec.kind.deniable else "choice" if answers else "open"
            yield Inquiry(Question(name, kind, list(answers)), spans, answers)

    def _answers(
        self, reading: Reading, name: str, group: list[Candidate], spans: list[Span]
    ) -> dict[str, Candidate]:
        """A listed value that the rules did not see has the whole passage as its evidence."""
        spec, language = self._codebook.fields[name], self._codebook.language
        seen = {mention.value: mention for mention in reversed(group) if mention.value}
        if spec.kind.deniable:
            denied = seen.pop(language.no[0], None)
            affirmed = next(iter(seen.values()), None)
            return {
                "yes": affirmed or replace(group[0], value=language.yes[0]),
                "no": denied or replace(group[0], value=language.no[0], span=spans[0]),
            }
        if spec.values and name not in self._lexer.grammar.tuned:
            whole = spans[0][0], spans[-1][1]
            unseen = {value: replace(group[0], value=value, span=whole) for value in spec.values}
            return unseen | seen
        return dict(sorted(seen.items(), key=lambda pair: pair[1].span))

    def _answer(self, note: str, ask: Ask, repeat: int) -> Answer:
        lexer = self._lexer
        reading = lexer.read(note)
        inquiries = self._inquiries(reading)
        sure = [chosen for name, chosen in reading.chosen.items() if name not in inquiries]
        values = [
            Value(*cell, By.RULES) for chosen in sure for cell in cells(chosen, lexer.grammar)
        ]
        by_rules, flags = len(values), list[Flag]()

        def put(inquiry: Inquiry) -> str | Status:
            request = self._request(note, repeat, inquiry)
            answer: str | Status = read_json_reply(ask(request), request.schema or {})
            return answer

        for name, own in inquiries.items():
            judged = self._judge(reading, own[:MOST_PASSAGES], put)
            if isinstance(judged, Status):
                return Answer(judged)
            if judged:
                values += [Value(*cell, By.MODEL) for cell in cells(judged, lexer.grammar)]
            if flag := _doubt(reading, name, judged, unread=len(own) > MOST_PASSAGES):
                flags.append(flag)
        kept = with_joined(self._codebook, values)
        texts = {value.field: value.text for value in kept}
        flags += note_flags(reading, texts, (value.span for value in kept if value.span))
        return Answer(
            values=kept, flags=flags, by_model=(len(inquiries), len(inquiries) + by_rules)
        )

    def _judge(
        self, reading: Reading, inquiries: list[Inquiry], put: Callable[[Inquiry], str | Status]
    ) -> Candidate | Status | None:
        """The first value that the model finds. A denial yields to a later passage that affirms."""
        denied = None
        for inquiry in inquiries:
            answer, name = put(inquiry), inquiry.question.field
            if isinstance(answer, Status):
                return answer
            if inquiry.question.kind == "open":
                found = check_quote(self._lexer, reading, name, answer, answer)
                if found.span:
                    return reading.page.at_span(name, found.value, found.span, "likely")
            elif answer == "no" and inquiry.question.kind == "condition":
                if self._may_deny(reading, inquiry):
                    denied = denied or inquiry.answers[answer]
            elif answer in inquiry.answers:
                return inquiry.answers[answer]
        return denied

    def _may_deny(self, reading: Reading, inquiry: Inquiry) -> bool:
        """Small models answer no to what a passage does not mention. A denial needs a word for it."""
        if any(
            inquiry.answers["no"] is own
            for own in reading.candidates.get(inquiry.question.field, ())
        ):
            return True
        first, past = reading.page.place(*inquiry.spans[0])
        return self._lexer.may_deny(reading.tokens[first:past])


def _groups(
    reading: Reading, mentions: list[Candidate], *, together: bool
) -> list[list[Candidate]]:
    """The mentions of each passage. With `together`, rival values are judged side by side."""
    rivals = [mention for mention in mentions if together and mention.value][:MOST_PASSAGES]
    groups = [(merged([passage(reading, mention) for mention in rivals]), rivals)] if rivals else []
    for mention in mentions:
        if mention in rivals or len(groups) > MOST_PASSAGES:
            continue
        start, end = mention.span
        holding = (own for spans, own in groups if any(a <= start and end <= b for a, b in spans))
        if (group := next(holding, None)) is None:
            groups.append(([passage(reading, mention)], [mention]))
        elif not together:
            group.append(mention)
    return [group for _, group in groups]


def _doubt(reading: Reading, name: str, judged: Candidate | None, *, unread: bool) -> Flag | None:
    """A value on which the rules and the model agree needs no person. Any other does."""
    proposed = reading.chosen.get(name)
    values = list(dict.fromkeys(candidate.value for candidate in (judged, proposed) if candidate))
    if judged and proposed and len(values) == 1:
        return None
    return Flag(Kind.UNCERTAIN, name, BETWEEN_VALUES.join(values)) if values or unread else None
