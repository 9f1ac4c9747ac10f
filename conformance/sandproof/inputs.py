"""Read the TOML files that users write into typed models, with one clear line for each mistake."""

import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from sandproof.errors import UsageError, unknown

MAX_TOML_BYTES = 1024 * 1024
Model = TypeVar("Model")


def read_limited(path: Path, limit: int) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise UsageError(f"{path}: not a regular file")
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    if len(data) > limit:
        raise UsageError(f"{path}: larger than the limit of {limit // 1024**2} MiB")
    return data


def read_toml(path: Path, model: type[Model]) -> Model:
    try:
        document = tomllib.loads(read_limited(path, MAX_TOML_BYTES).decode("utf-8-sig"))
        _refuse_unknown_names(document, inspect.type_info(model))
        return msgspec.convert(document, model)
    except UnicodeDecodeError:
        raise UsageError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        is_escape = str(error).startswith(("Invalid hex value", "Unescaped '\\'"))
        hint = "; write a path with backslashes in single quotes" if is_escape else ""
        raise UsageError(f"{path}: not valid TOML: {error}{hint}") from None
    except RecursionError:
        raise UsageError(f"{path}: nested too deeply") from None
    except msgspec.ValidationError as error:
        message = re.sub(r"`\$\.?", "`", str(error)).replace("Object missing required field", "missing key")
        raise UsageError(f"{path}: {message}") from None


def _refuse_unknown_names(value: Any, kind: inspect.Type, key: str = "") -> None:
    """msgspec would refuse these too, but cannot suggest the nearest name."""
    match kind, value:
        case inspect.UnionType(), _:
            for member in kind.types:
                _refuse_unknown_names(value, member, key)
        case inspect.StructType(), dict():
            fields = {field.encode_name: field.type for field in kind.fields}
            for name, item in value.items():
                if name not in fields:
                    raise msgspec.ValidationError(unknown(f"`{key}` key" if key else "key", name, fields))
                _refuse_unknown_names(item, fields[name], name)
        case inspect.ListType(), list():
            for item in value:
                _refuse_unknown_names(item, kind.item_type, key)
        case inspect.DictType(), dict():
            for item in value.values():
                _refuse_unknown_names(item, kind.value_type, key)
        case inspect.LiteralType(), str() if value not in kind.values:
            raise msgspec.ValidationError(unknown(f"`{key}` value", value, map(str, kind.values)))
