"""Small pictures of the rows' images. A page embeds each once, as a class of its style sheet."""

import base64
import io
import re

from markupsafe import Markup, escape

from presto_prompt import _images
from presto_prompt._errors import InputError
from presto_prompt._messages import IMAGE
from presto_prompt._report.text import printable

_SIDE = 160
_MOST = 1000  # on one page
_BOX = Markup('<span class="image image-{name}" role="img" title="{width} × {height}"></span>')
_SHOWN = re.compile(r'<span class="image image-([a-p]+)"')


def with_thumbnails(text: str) -> Markup:
    """The text as HTML, with a box for each of its images."""
    html, start = Markup(), 0
    for found in IMAGE.finditer(text):
        html += escape(printable(text[start : found.start()]))
        html, start = html + _BOX.format(**found.groupdict()), found.end()
    return html + escape(printable(text[start:]))


def embedded(page: str) -> str:
    """The page with the pictures for its boxes. One whose image is gone stays empty."""
    rules = "".join(map(_rule, list(dict.fromkeys(_SHOWN.findall(page)))[:_MOST]))
    return page.replace("</style>", f"{rules}</style>", 1)


def _rule(name: str) -> str:
    from PIL import Image, ImageOps

    try:
        image = Image.open(io.BytesIO(_images.read(name)))
        image.thumbnail((_SIDE, _SIDE))
        ImageOps.exif_transpose(image).convert("RGBA").save(file := io.BytesIO(), "WEBP")
    except (InputError, OSError, ValueError):
        return ""
    data = base64.b64encode(file.getvalue()).decode()
    return f".image-{name} {{ background-image: url(data:image/webp;base64,{data}); }}\n"
