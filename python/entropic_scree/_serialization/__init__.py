"""Values as one file, without pickle. docs/saving.md describes the format."""

from entropic_scree._serialization.layout import FileLayout, load_file, save_file

__all__ = ["FileLayout", "load_file", "save_file"]
