"""The frozen choice of a task: a pinned configuration, and its one score on `test`."""

from datetime import date
from pathlib import Path
from typing import Literal

from cartella.benchmark.profile import Profile
from cartella.benchmark.result import Result
from cartella.files.hashing import fingerprint
from cartella.files.records import Settings, read_json
from cartella.scoring.statistics.bootstrap import Estimate
from cartella.study.domain import Domain
from cartella.study.folder import Study
from cartella.study.options import format_options
from cartella.study.roster import Model, ModelOptions, Thinking, takes_prompts
from cartella.study.tasks import Task
from cartella.systems.lexer import lexer
from cartella.systems.prompted.examples import prompts_with_gold

# One hash pins both, so a change cannot be traced to either.
PROMPT_OR_GOLD = "prompt, or the dev gold that it takes examples from,"


class PinnedSetup(Settings):
    """All that makes the configuration what it is."""

    model: str
    tag: str
    digest: str
    prompt: str
    prompt_hash: str
    options: ModelOptions
    thinking: Thinking
    codebook_hash: str
    lexicon_hash: str | None = None
    """A hash of the cue lists and words behind the checks. Version 1 has none."""
    fingerprint: str | None = None
    """A hash of the system's own files, such as its search words. Most systems have none."""

    @classmethod
    def of(cls, domain: Domain, result: Result) -> "PinnedSetup":
        assert result.setup
        prompts = prompts_with_gold(domain, result.scope.task)
        parts = {
            "model": result.model,
            "tag": result.setup.tag,
            "digest": result.setup.installed.digest,
            "prompt": result.prompt,
            "prompt_hash": prompts.pin(result.prompt) if result.prompted else "",
            "options": result.setup.options,
            "thinking": result.setup.thinking,
            "codebook_hash": _codebook_hash(domain, result.scope.task),
            "lexicon_hash": domain.lexicon_hash,
            "fingerprint": result.fingerprint or None,
        }
        return cls.model_validate(parts)

    @property
    def name(self) -> str:
        return f"{self.model}/{self.prompt}"

    @property
    def as_options(self) -> str:
        return naming_options(self.model, self.tag, self.prompt)

    def drift(self, domain: Domain, task: Task) -> list[str]:
        """The parts that the study no longer holds as they were pinned."""
        prompts = prompts_with_gold(domain, task)
        exists = takes_prompts(self.tag) and self.prompt in prompts.files
        now = prompts.pin(self.prompt) if exists else None
        prompt = PROMPT_OR_GOLD if exists and prompts.asks_for_gold(self.prompt) else "prompt"
        same = {
            prompt: not takes_prompts(self.tag) or now == self.prompt_hash,
            "codebook": _codebook_hash(domain, task) == self.codebook_hash,
            "lexicon": self.lexicon_hash == domain.lexicon_hash,
        }
        return [part for part, kept in same.items() if not kept]


def naming_options(model: str, tag: str, prompt: str) -> str:
    """The options that name one configuration. A model outside the roster has only its tag."""
    name = tag if model == Model(tag=tag).id else model
    return format_options(model=name, prompt=prompt if takes_prompts(tag) else None)


def _codebook_hash(domain: Domain, task: Task) -> str:
    """A hash of what the task uses, without defaults, so that a new key changes nothing."""
    used = None if task.kind.part else {"subject"}
    return fingerprint(domain.codebook.model_dump(mode="json", include=used, exclude_defaults=True))


class CertifiedChoice(Settings):
    """A pinned configuration, with its scores on `dev` and on `test`."""

    pin: PinnedSetup
    frozen_on: date
    headline: str
    chosen_among: int
    dev_notes: int
    dev: Estimate
    server_version: str
    test_notes: int
    test_hash: str
    failed: int
    misses: list[str]
    looks: int
    """How often `test` had been scored, this time included."""
    test: dict[str, Estimate]
    lexer_version: int | None = None
    """The version of the rules and checks behind its score. A file of 0.7.0 has none."""

    @property
    def score(self) -> Estimate:
        return self.test.get(self.headline, Estimate())

    @property
    def predates_rules(self) -> bool:
        return self.lexer_version is None or self.lexer_version < lexer.VERSION

    def is_for(self, pin: PinnedSetup) -> bool:
        """Whether that is the same choice, though its score may be due for renewal."""
        if self.predates_rules:
            pin = pin.model_copy(update={"lexicon_hash": self.pin.lexicon_hash})
        return pin == self.pin

    def drift(self, domain: Domain, task: Task) -> list[str]:
        """The parts of the study that have changed since, so that the choice cannot be applied."""
        changed = self.pin.drift(domain, task)
        if self.predates_rules:
            # An upgrade changes the shipped cue lists too, and the score is known to be outdated.
            return [part for part in changed if part != "lexicon"]
        return changed

    def notices(self, domain: str, task: Task) -> list[str]:
        if not self.predates_rules:
            return []
        command = f"cartella freeze {task}{format_options(domain=domain)}{self.pin.as_options}"
        return [
            "The frozen choice's score predates these rules and checks, so it no longer vouches "
            f"for the answers. To score it anew: {command}"
        ]


class FrozenChoiceFile(Settings):
    """A task's frozen choice, and those that it replaced."""

    version: Literal[1, 2, 3] = 1
    choice: CertifiedChoice
    profile: Profile | None = None
    """What the choice gave on the test notes, as applied. Versions 1 and 2 have none."""
    earlier: list[CertifiedChoice] = []


def frozen_path(study: Study, domain: str, task: Task) -> Path:
    return study.records_dir / "frozen" / domain / f"{task}.json"


def read_frozen(path: Path) -> FrozenChoiceFile | None:
    return read_json(path, FrozenChoiceFile) if path.exists() else None
