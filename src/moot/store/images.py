"""Storing each image once. Tasks and calls refer to it by its hash."""

from collections.abc import Iterable
from functools import partial

from moot.records.image import Image
from moot.store.database import Database


class Images:
    def __init__(self, database: Database) -> None:
        self._database = database

    def put(self, images: Iterable[Image]) -> None:
        for image in images:
            if not self._database.one("SELECT 1 FROM images WHERE sha256 = ?", (image.sha256,)):
                self._database.write("INSERT INTO images VALUES (NULL, ?, ?)", (image.sha256, image.data))

    def load(self, image: Image) -> Image:
        """The image, which reads its bytes from this store while that is open."""
        return image.with_reader(partial(self._read, image.sha256))

    def _read(self, sha256: str) -> bytes:
        row = self._database.one("SELECT data FROM images WHERE sha256 = ?", (sha256,))
        if row is None:
            raise self._database.damaged(f"image {sha256[:12]} is gone")
        data: bytes = row[0]
        return data
