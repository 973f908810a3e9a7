"""Reading study.toml, with messages that say what to mend."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from screening_assets.errors import UsageError
from screening_assets.study.settings.base import nearest
from screening_assets.study.settings.study import Settings

_SYNTAX = (
    "Put text in straight quotes (\"DMSO\"), Windows paths in single quotes ('D:\\plates'), "
    "and write numbers with a decimal point (1.24)."
)


def load_settings(path: Path, study: type[Settings]) -> Settings:
    """Read and check `path`. Without the file, every setting has its default."""
    try:
        text = path.read_text(encoding="utf-8-sig") if path.exists() else ""
        document = tomllib.loads(text)
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text. Save it again with the encoding UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path}: {error}. {_SYNTAX}") from error
    where: tuple[str, ...] = ()
    model: type[BaseModel] = study
    try:
        settings = study.model_validate(document)
        for assay in study.assays():
            for glob, overrides in settings.of(assay).plates.items():
                where, model = (assay, "plates", f'"{glob}"'), type(settings.of(assay))
                settings.of(assay).overridden(overrides)
    except ValidationError as error:
        problems = dict.fromkeys(_explain(problem, model, where, study) for problem in error.errors())
        raise UsageError(f"{path}: {' '.join(problems)}") from error
    return settings


def _explain(problem: Mapping[str, Any], model: Any, where: tuple[str, ...], study: type[Settings]) -> str:
    location = [str(part) for part in problem["loc"]]
    key = ".".join([*where, *location])
    if problem["type"] == "missing":
        return f"`{key}` is needed."
    if problem["type"] != "extra_forbidden":
        return f"`{key}`: {problem['msg'].removeprefix('Value error, ').rstrip('.')}.".replace("?.", "?")
    for part in location[:-1]:
        annotation = model.model_fields[part].annotation
        model = next(kind for kind in (annotation, *get_args(annotation)) if hasattr(kind, "model_fields"))
    homes = [
        f"[{name}]"
        for name in (*study.assays(), "compute")
        if location[-1] in type(getattr(study(), name)).model_fields
    ]
    if location[-1] in study.model_fields:
        return f"`{key}` is not a setting. Put `{location[-1]}` at the top of the file, above the first [table]."
    if homes:
        return f"`{key}` is not a setting. `{location[-1]}` belongs under {' or '.join(homes)}."
    return f"`{key}` is not a setting. Did you mean `{nearest(location[-1], model.model_fields)}`?"
