"""The two routes of Apertium's APy that OmegaT uses."""

from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from knnmt_exp.server.fields import Stores, TheService, read
from knnmt_exp.server.service import store_for, warning_of

router = APIRouter()


class Asked(BaseModel):
    q: Annotated[str, Field(min_length=1)]
    langpair: Annotated[str, Field(max_length=71)]


def is_spoken_by(request: Request) -> bool:
    return request.method == "GET" and request.scope["path"].endswith(("/translate", "/listPairs"))


def error(status: int, message: str) -> JSONResponse:
    """OmegaT shows the message only if the HTTP status is 200."""
    return JSONResponse(_reply(None, message, status))


@router.get("/translate")
async def translate(request: Request, service: TheService, stores: Stores) -> Any:
    asked = await read(request, Asked, "key")
    source, _, target = asked.langpair.partition("|")
    if not (source and target):
        raise HTTPException(400, "The field langpair must name two languages, as in en|de.")
    (outcome,) = await service.translate(store_for(stores, source, target), [asked.q])
    return _reply({"translatedText": outcome.text}, warning_of(outcome))


@router.get("/listPairs")
async def list_pairs(stores: Stores) -> Any:
    pairs = dict.fromkeys((store.source, store.target) for store in stores)
    return _reply([{"sourceLanguage": a, "targetLanguage": b} for a, b in pairs])


def _reply(data: object, details: str | None = None, status: int = 200) -> dict[str, Any]:
    return {"responseData": data, "responseDetails": details, "responseStatus": status}
