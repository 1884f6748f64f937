"""The server's settings. They load without its libraries."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr

from knnmt_exp.schema import settings


@settings
class ServeSettings:
    host: Annotated[str, Field(min_length=1)] = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65_535)] = 5000
    api_key: Annotated[SecretStr | None, Field(exclude=True)] = None  # from every record
    names: tuple[str, ...] = ()
    stores: tuple[Path, ...] = ()
    max_body: PositiveInt = 200_000
    max_batch: PositiveInt = 200
    max_queue: PositiveInt = 64
    idle_seconds: PositiveFloat = 10
    stop_seconds: PositiveFloat = 3
