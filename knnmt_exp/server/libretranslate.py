"""LibreTranslate's protocol, which Weblate, Dialect and most scripts speak."""

from typing import Annotated, Any, Literal

import langcodes
from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from knnmt_exp.placeholders.dialects import HTML
from knnmt_exp.server.fields import Language, Stores, TheService, read
from knnmt_exp.server.service import Served, store_for, warning_of

router = APIRouter()


class Text(BaseModel):
    q: Annotated[str | list[str], Field(min_length=1)]


class Asked(Text):
    source: Language
    target: Language
    format: Literal["text", "html", "", None] = "text"
    alternatives: int | None = 0


class Suggested(BaseModel):
    q: str
    s: str
    source: Language
    target: Language


def error(status: int, message: str) -> JSONResponse:
    return JSONResponse({"error": message}, status)


@router.post("/translate")
async def translate(request: Request, service: TheService, stores: Stores) -> Any:
    asked = await read(request, Asked, "api_key")
    texts = [asked.q] if isinstance(asked.q, str) else asked.q
    # Weblate tries this when its settings are saved, whatever its projects' languages.
    is_probe = (texts, asked.source, asked.target) == (["test"], "en", "de")
    if is_probe and not any(store.goes("en", "de") for store in stores):
        return {"translatedText": asked.q}
    store = store_for(stores, asked.source, asked.target)
    outcomes = await service.translate(store, texts, HTML if asked.format == "html" else "")
    reply: dict[str, list[Any]] = {"translatedText": [each.text for each in outcomes]}
    if asked.source == "auto":
        reply["detectedLanguage"] = [_assumed(store)] * len(texts)
    if asked.alternatives:
        reply["alternatives"] = [[]] * len(texts)
    if any(warnings := list(map(warning_of, outcomes))):
        reply["warning"] = warnings
    return {name: each[0] for name, each in reply.items()} if isinstance(asked.q, str) else reply


@router.post("/suggest")
async def suggest(request: Request, service: TheService, stores: Stores) -> Any:
    given = await read(request, Suggested, "api_key")
    await service.correct(store_for(stores, given.source, given.target), given.q, given.s)
    return {"success": True}


@router.post("/detect")
async def detect(request: Request, stores: Stores) -> Any:
    """Dialect checks its key here."""
    await read(request, Text, "api_key")
    return [_assumed(stores[0])]


@router.get("/languages")
async def languages(stores: Stores) -> Any:
    codes = dict.fromkeys(code for store in stores for code in (store.source, store.target))
    return [
        _named(code) | {"targets": sorted({each.target for each in stores if each.source == code})}
        for code in codes
    ]


@router.get("/frontend/settings")
async def frontend_settings(service: TheService, stores: Stores) -> Any:
    settings, first = service.settings, stores[0]
    return {
        "suggestions": any(store.keeps_corrections for store in stores),
        "apiKeys": bool(settings.api_key),
        "keyRequired": bool(settings.api_key),
        "charLimit": settings.max_body // 10,  # a character may take nine bytes in a form
        "frontendTimeout": 500,
        "filesTranslation": False,
        "supportedFilesFormat": [],
        "language": {"source": _named(first.source), "target": _named(first.target)},
    }


@router.get("/spec")
async def spec() -> Any:
    """Dialect takes only a server with this title."""
    return {"info": {"title": "LibreTranslate", "description": "Its protocol, by knnmt_exp."}}


def _assumed(store: Served) -> dict[str, Any]:
    """No language is detected: a store has one source language."""
    return {"language": store.source, "confidence": 0}


def _named(code: str) -> dict[str, Any]:
    name = langcodes.get(code).display_name() if langcodes.tag_is_valid(code) else code
    return {"code": code, "name": name}
