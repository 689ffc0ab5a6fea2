"""The manual against the code: its links, its commands, the reference and the formats' versions."""

import ast
import re
import shlex
from collections import Counter
from contextlib import suppress
from functools import cache
from itertools import pairwise, takewhile
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import pytest
import typer
from helpers import ROOT
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from cartella.cli import app

PATTERNS = ("*.md", "docs/*.md", "fixtures/*/README.md", "simulations/*/README.md")
PAGES = sorted(path for pattern in PATTERNS for path in ROOT.glob(pattern))
CARTELLA = typer.main.get_command(app)
OPTION = re.compile(r"(?<![\w-])--?[a-z][a-z-]*")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@cache
def tree(page):
    return SyntaxTreeNode(MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8")))


def nodes(parent, *kinds):
    return [node for node in parent.walk() if node.type in kinds]


def plain(parent):
    return "".join(node.content for node in nodes(parent, "text", "code_inline"))


def rows(table):
    return [list(map(plain, row.children)) for row in nodes(table, "tr")]


def fenced_lines(parent, language, continuation):
    blocks = [node.content for node in nodes(parent, "fence") if node.info == language]
    return "".join(blocks).replace(continuation, " ").splitlines()


def anchors(page):
    """As GitHub makes them from the headings."""
    titles = (plain(node).lower() for node in nodes(tree(page), "heading"))
    slugs = Counter(re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles)
    return {f"{slug}-{n}" if n else slug for slug, count in slugs.items() for n in range(count)}


@each_page
def test_every_link_and_anchor_resolves(page):
    def resolves(link):
        url = urlsplit(link)
        target = page.parent / unquote(url.path) if url.path else page
        return url.scheme or (
            target.exists() and (not url.fragment or unquote(url.fragment) in anchors(target))
        )

    found = nodes(tree(page), "link", "image")
    links = [node.attrs.get("href") or node.attrs["src"] for node in found]
    assert [link for link in links if not resolves(link)] == []


def leaves(command=CARTELLA, name="cartella"):
    if not hasattr(command, "commands"):
        return {name: command}
    groups = (leaves(leaf, f"{name} {word}") for word, leaf in command.commands.items())
    return {key: leaf for group in groups for key, leaf in group.items()}


def parse(words, command=CARTELLA):
    """Raises for an unknown command, option or choice, or a missing argument. Runs nothing."""
    name, *rest = words
    if hasattr(command, "commands") and rest and not rest[0].startswith("-"):
        assert rest[0] in command.commands, f"{name} has no command {rest[0]}"
        parse(rest, command.commands[rest[0]])
    else:
        with suppress(typer.Exit):  # --help and --version
            command.make_context(name, rest)


@each_page
def test_every_command_in_a_shell_block_parses(page):
    for line in fenced_lines(tree(page), "sh", "\\\n"):
        if line.startswith("cartella "):
            words = shlex.split(line, comments=True)
            parse(list(takewhile(lambda word: word not in ("|", ">", "&&", "||"), words)))


class Section(NamedTuple):
    usages: dict[str, str]
    """What follows each command's name."""
    defaults: dict[str, str]
    """Of each option that has a row."""


@cache
def reference():
    """The shared options' section, and the commands' sections."""
    blocks = tree(ROOT / "docs/reference.md").children
    starts = [at for at, node in enumerate(blocks) if node.type == "heading"]
    sections = {}
    for start, end in pairwise([*starts, None]):
        section = sections[plain(blocks[start])] = Section({}, {})
        for node in blocks[start:end]:
            for line in fenced_lines(node, "text", "\n    "):
                name, usage = re.fullmatch(r"([a-z ]+)(?: (.*))?", line).groups("")
                section.usages[name] = usage
            if node.type == "table" and rows(node)[0][0] == "Option":
                for names, default, _ in rows(node)[1:]:
                    section.defaults.update(dict.fromkeys(OPTION.findall(names), default))
    return sections["Shared options"], [section for section in sections.values() if section.usages]


def parameters(command, kind):
    return [param for param in command.params if param.param_type_name == kind]


def spellings(option):
    return {*option.opts, *option.secondary_opts}


def test_the_reference_has_every_command_once_and_no_other():
    assert sorted(name for section in reference()[1] for name in section.usages) == sorted(leaves())


@pytest.mark.parametrize("name", leaves())
def test_a_usage_has_the_commands_own_arguments_and_options(name):
    command = leaves()[name]
    [usage] = [section.usages[name] for section in reference()[1] if name in section.usages]
    arguments = takewhile(lambda word: not OPTION.search(word), usage.split())
    wanted = [param.required for param in parameters(command, "argument")]
    assert [not word.startswith("[") for word in arguments] == wanted

    options = {
        spelling: option
        for option in parameters(command, "option")
        for spelling in spellings(option)
    }
    named, required = OPTION.findall(usage), OPTION.findall(re.sub(r"\[.*?]", "", usage))
    assert [spelling for spelling in named if spelling not in options] == []
    assert sorted((options[spelling].name, spelling in required) for spelling in named) == sorted(
        (param.name, param.required) for param in parameters(command, "option")
    )


def test_every_option_has_a_row_with_its_default_and_every_row_an_option():
    shared, sections = reference()
    used = set()
    for section in sections:
        defaults, own = shared.defaults | section.defaults, set()
        for name in section.usages:
            for option in parameters(leaves()[name], "option"):
                own |= spellings(option)
                said = [
                    defaults[spelling] for spelling in spellings(option) if spelling in defaults
                ]
                assert said, f"{name} {option.opts[0]} has no row"
                if not option.is_flag and option.default not in (None, ""):
                    assert said[0].partition(":")[0] == str(option.default), (name, option.name)
        assert section.defaults.keys() <= own
        used |= own - section.defaults.keys()
    assert shared.defaults.keys() <= used


# The rows of formats.md, with the constants and models that hold their versions, by package.
FORMATS = {
    "Store": ["models.FORMAT_VERSION"],
    "Labels and review decisions": ["corpus.FORMAT_VERSION"],
    "Looks at test": ["benchmark.FORMAT_VERSION"],
    "Embeddings": ["analysis.FORMAT_VERSION"],
    "Gold and answers": ["study.FileRow", "labelling.GOLD_VERSION"],
    "Provenance record": ["corpus.Provenance"],
    "Baseline": ["benchmark.Baseline"],
    "Frozen choice": ["benchmark.FrozenChoiceFile"],
    "Trained tagger": [
        "systems.NetworkConfig",
        "systems.DictionaryTagger",
    ],
    "Fine-tuned model, and its checkpoint": ["systems.Serving", "systems.TrainingState"],
    "Card and seen notes of a trained system": ["systems.TrainedCard", "systems.SeenNotes"],
    "Learnt values or spans": ["systems.SavedHabits"],
    "Learnt corrector": ["systems.SavedCorrector"],
    "Downstream figures": ["analysis.VERSION"],
    "Codebook, glossary and roster": ["study.Codebook", "study.Glossary", "study.Roster"],
    "Cue lists and vocabulary": ["study.Cues", "study.Vocabulary"],
    "Search words": ["systems.SearchWords"],
    "REDCap's names": ["study.RedcapProject"],
    "Key of the pseudonyms": ["corpus.KeyFile"],
    "Profile of a run": ["corpus.KeptRun"],
    "Encodings of the gold": ["files.RememberedEncodings"],
    "Stop words": ["study.StopWords"],
    "Tagger presets": ["systems.Presets"],
    "Form wording": ["study.FormWording"],
}
# These only outdate what is computed again, or are inside the store.
NOT_FILES = {
    "systems.VERSION",
    "models.VERSION",
    "scoring.DEFINITIONS_VERSION",
    "scoring.GRADES_VERSION",
    "benchmark.VERSION",
    "benchmark.Result",
}


def versions_in_code():
    """Read from the source, so that a new format is found, and torch is not needed."""
    found, source = {}, ROOT / "src/cartella"
    for path in source.rglob("*.py"):
        package = path.relative_to(source).with_suffix("").parts[0]
        for node in ast.parse(path.read_bytes()).body:
            match node:
                case ast.Assign([ast.Name(name)], ast.Constant(int(number))) if "VERSION" in name:
                    found[f"{package}.{name}"] = number
                case ast.ClassDef():
                    if known := re.search(r"^ +version: Literal\[(.*?)]", ast.unparse(node), re.M):
                        found[f"{package}.{node.name}"] = int(re.findall(r"\d+", known[1])[-1])
    return found


def test_the_formats_have_the_codes_versions():
    code = versions_in_code()
    assert code.keys() == NOT_FILES.union(*FORMATS.values())
    tables = map(rows, nodes(tree(ROOT / "docs/formats.md"), "table"))
    [table] = (body for header, *body in tables if "Version" in header)
    assert {name: {int(version)} for name, _, version, _ in table} == {
        name: {code[holder] for holder in holders} for name, holders in FORMATS.items()
    }


def test_the_developers_page_names_only_files_that_exist():
    named = (node.content for node in nodes(tree(ROOT / "docs/development.md"), "code_inline"))
    paths = [text for text in named if re.fullmatch(r"\w[\w/]*(/|\.py)", text)]
    roots = ROOT, ROOT / "src/cartella"
    assert len(paths) > 30
    assert [path for path in paths if not any((root / path).exists() for root in roots)] == []
