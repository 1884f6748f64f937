"""Where one artefact, its locks and its unfinished work lie in the cache."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from knnmt_exp.artifacts.checksums import verify
from knnmt_exp.artifacts.drafts import discard, draft_path
from knnmt_exp.artifacts.files import file_sizes, read_versioned

FORMAT = 1
MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Entry:
    folder: Path

    @property
    def build_lock(self) -> Path:
        """Held by the one job that is building the artefact."""
        return self.folder.with_suffix(".build")

    @property
    def lease(self) -> Path:
        """Shared by every job that uses the artefact. Its time stamp is the last use."""
        return self.folder.with_suffix(".lease")

    @property
    def checkpoints(self) -> Path:
        """Outlives a kill, so that training can resume."""
        return self.folder.with_suffix(".resume")

    def drafts(self) -> list[Path]:
        return list(self.folder.parent.glob(f"{self.folder.name}.tmp-*"))

    def manifest(self) -> dict[str, Any] | None:
        """The manifest, provided that every file it lists is whole."""
        try:
            manifest = read_versioned(self.folder / MANIFEST, FORMAT)
            whole = manifest["files"].items() <= file_sizes(self.folder).items()
            whole &= {"id", "name"} <= manifest.keys()
            verify(self.folder, manifest.get("checksums", {}))
        except (FileNotFoundError, ValueError, LookupError, TypeError, AttributeError):
            return None
        return manifest if whole else None

    def clear(self) -> None:
        """Remove the artefact and any draft of it. A kill half-way leaves only a draft."""
        if self.folder.exists():
            self.folder.rename(draft_path(self.folder))
        for draft in self.drafts():
            discard(draft)
