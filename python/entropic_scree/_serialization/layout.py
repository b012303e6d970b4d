"""Saving and loading of any kind of object that a `FileLayout` describes."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from entropic_scree._runtime import FilePath
from entropic_scree._serialization.archive import AnyArray, open_archive, write_archive
from entropic_scree._serialization.codec import Codec, TypeCodec
from entropic_scree._serialization.frames import FRAME_CODECS
from entropic_scree._serialization.scalars import SCALAR_CODECS


@dataclasses.dataclass(frozen=True)
class FileLayout[Restored]:
    """One kind of saved file. Its key, tags and field names are part of the format."""

    key: str
    """The entry of the manifest that holds the fields."""
    records: Mapping[str, Any]
    """Dataclasses by tag. A new field needs a new format version, and a default for older files."""
    restore: Callable[[dict[str, Any], int], Restored]
    """Builds the object from its fields and the file's format version, or raises ValueError."""

    def list_type_codecs(self) -> list[TypeCodec]:
        record_codecs = (_create_record_codec(*entry) for entry in self.records.items())
        return [*SCALAR_CODECS, *FRAME_CODECS, *record_codecs]


def save_file(path: FilePath, layout: FileLayout[Any], fields: dict[str, Any]) -> None:
    arrays: list[AnyArray] = []
    content = Codec(layout.list_type_codecs()).encode(fields, arrays)
    write_archive(path, {layout.key: content}, arrays)


def load_file(path: FilePath, layouts: Sequence[FileLayout[Any]]) -> Any:
    """Restore the file with the layout whose key its manifest has."""
    with open_archive(path) as archive:
        for layout in layouts:
            if layout.key in archive.manifest:
                codec = Codec(layout.list_type_codecs())
                fields = codec.decode(archive.manifest[layout.key], archive.read_array)
                return layout.restore(fields, archive.manifest["version"])
        raise ValueError(f"the manifest has none of {[layout.key for layout in layouts]}")


def _create_record_codec(tag: str, record_type: Any) -> TypeCodec:
    def encode_record(record: Any) -> list[dict[str, Any]]:
        return [{field.name: getattr(record, field.name) for field in dataclasses.fields(record)}]

    return TypeCodec(tag, record_type, encode_record, lambda fields: record_type(**fields))
