"""The routes. Names and notes travel in bodies, never in an address that a browser would keep."""

import mimetypes
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import pydantic
from flask import Flask, Response, abort, request

from cartella.desk.desk import Desk
from cartella.desk.form import describe_form
from cartella.desk.keys import COMMENT
from cartella.desk.moving import Move, find, loose_ends, progress
from cartella.desk.office import Office
from cartella.desk.publisher import Publisher
from cartella.desk.sitting import NotHereError, Sitting
from cartella.study.rows import MAX_NOTE_LENGTH
from cartella.study.tasks import Task

Short = Annotated[str, pydantic.Field(max_length=200)]
Name = Annotated[str, pydantic.StringConstraints(max_length=60, pattern=r"^\PC*[\pL\pN]\PC*$")]


class Visit(pydantic.BaseModel):
    who: Name
    desk: Short = ""
    note: Short = ""


class Opening(Visit):
    move: Move | int = "resume"
    skip: bool = False


class Edit(pydantic.BaseModel):
    key: Short
    value: str
    seen: int = 0
    origin: Short = ""
    page: Short
    late: bool = False


class Saving(Visit):
    edits: list[Edit] = pydantic.Field(max_length=1000)


class Verdict(Visit):
    task: Task
    shown: dict[str, str | None] | None
    """With none, the task is reopened."""


V = TypeVar("V", bound=Visit)
Json = dict[str, Any]


def body(model: type[V]) -> V:
    if not request.is_json:
        abort(415)
    try:
        return model.model_validate_json(request.get_data())
    except pydantic.ValidationError:
        abort(400)


def create_app(office: Office, publisher: Publisher, language: str | None) -> Flask:
    # Windows' registry may say text/plain, which a browser refuses to run.
    mimetypes.add_type("text/javascript", ".js")
    app, book, form = Flask(__name__), office.book, describe_form(office.domain)
    app.json.sort_keys = False  # type: ignore[attr-defined]

    def desk_of(visit: Visit) -> Desk:
        if visit.desk not in office.desks:
            raise NotHereError
        return office.desks[visit.desk]

    def sitting_of(visit: Visit) -> Sitting:
        return Sitting(desk_of(visit), office.person(visit.who), visit.note)

    def standing(visit: Visit) -> Json:
        who = office.person(visit.who)
        return {
            "progress": {name: progress(desk, who) for name, desk in office.desks.items()},
            "output": {"behind": publisher.behind, "problem": publisher.problem},
        }

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/api/setup")
    def setup() -> Json:
        with book.held():
            people = list(book.facts("person"))
        return {
            "form": form,
            "language": language or form["language"],
            "desks": {name: {"may_skip": desk.may_skip} for name, desk in office.desks.items()},
            "people": people,
            "drafts": office.drafts,
            "output": office.out.name,
            "longest": MAX_NOTE_LENGTH,
        }

    @app.post("/api/enter")
    def enter() -> Json:
        visit = body(Visit)
        with book.held():
            return {"who": office.person(visit.who), **standing(visit)}

    @app.post("/api/open")
    def open_note() -> Json:
        visit = body(Opening)
        with book.held():
            desk, who = desk_of(visit), office.person(visit.who)
            if visit.skip:
                sitting_of(visit).skip()
            note = find(desk, who, visit.note, visit.move)
            return {"view": note and Sitting(desk, who, note).open(), **standing(visit)}

    @app.post("/api/look")
    def look() -> Json:
        visit = body(Visit)
        with book.held():
            here = visit.note in desk_of(visit).queue()
            return {"state": sitting_of(visit).state() if here else None, **standing(visit)}

    def changing(visit: Visit, change: Callable[[Sitting], None]) -> Json:
        with book.held():
            before, sitting = book.last_confirmation, sitting_of(visit)
            change(sitting)
            state = sitting.state()
        if book.last_confirmation != before:
            publisher.ask()
        with book.held():
            return {"state": state, **standing(visit)}

    @app.post("/api/save")
    def save() -> Json:
        visit = body(Saving)

        def change(sitting: Sitting) -> None:
            for edit in visit.edits:
                sitting.save(**edit.model_dump())

        answer = changing(visit, change)
        if any(edit.key == COMMENT for edit in visit.edits):
            publisher.ask()
        return answer

    @app.post("/api/confirm")
    def confirm() -> Json:
        visit = body(Verdict)
        if (shown := visit.shown) is None:
            return changing(visit, lambda own: own.reopen(visit.task))
        return changing(visit, lambda own: own.confirm(visit.task, shown))

    @app.post("/api/history")
    def history() -> Json:
        visit = body(Visit)
        with book.held():
            return {"changes": [one._asdict() for one in sitting_of(visit).history()]}

    @app.post("/api/overview")
    def overview() -> Json:
        visit, found = body(Visit), office.findings()
        with book.held():
            who = office.person(visit.who)
            ends = {name: loose_ends(desk, who) for name, desk in office.desks.items()}
            return {"ends": ends, **found, **standing(visit)}

    return app
