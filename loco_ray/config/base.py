"""What all sections of a config are made of."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
)

from loco_ray.io.files import working_directory
from loco_ray.io.storage import Location, StorePath, location


def absolute_folder(value: Any) -> Location:
    """Absolute, because Ray's workers do not share the driver's working directory."""
    if not isinstance(value, str | Path | StorePath):
        raise ValueError("expected a path or a URI.")
    path = location(value)
    return working_directory() / path if isinstance(path, Path) else path


Share = Annotated[float, Field(ge=0, le=1)]
Folder = Annotated[Location, PlainValidator(absolute_folder), PlainSerializer(str, when_used="json")]
Names = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Dtype = Literal["auto", "float32", "bfloat16", "int8"]
Files = str | Annotated[list[str], Field(min_length=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


def as_list(files: str | list[str]) -> list[str]:
    return [files] if isinstance(files, str) else files
