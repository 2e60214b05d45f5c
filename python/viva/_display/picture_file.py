"""The path of a picture that an export wrote."""

import io
import os
from pathlib import Path

from viva._display.markup import FAINT, SMALL, data_url, output, tag

_LONGEST_SIDE = 2000  # A saved notebook holds the picture.


class PictureFile(Path):
    """A path that a notebook shows as its picture."""

    def with_segments(self, *segments: str | os.PathLike[str]) -> Path:  # type: ignore[override]
        """Paths that are made from this one, such as its parent, are plain ones."""
        return Path(*segments)

    def _repr_html_(self) -> str | None:
        from PIL import Image

        try:
            with Image.open(self) as picture:
                picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
                picture.save(content := io.BytesIO(), "jpeg", quality=90, subsampling=0)
        except OSError:
            return None
        url = data_url("image/jpeg", content.getvalue())
        image = tag("img", src=url, alt=self.name, style="max-width:100%")
        return output(image, tag("div", str(self), style=f"{SMALL};{FAINT}"))
