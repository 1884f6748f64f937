"""One step class for each kind of artefact."""
