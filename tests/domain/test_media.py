"""Which values hold media, and which of those a model can be shown."""

import base64
import json
import textwrap

import PIL.Image
import pytest

from app.domain.coverage.case_drafts import Drafter
from app.domain.coverage.drafting_prompt import drafting_chat
from app.domain.harnesses.prompts import CaseFailed, conversation
from app.domain.media.images import Image, Unshowable, read_image
from app.domain.media.parts import labelled
from tests.support.images import asking, data_url, encoded, image_part, noise

PNG, LINK = noise(), "https://example.com/cat.png"
BYTES = [*base64.b64decode(PNG)]
SOUND = base64.b64encode(b"ID3" + bytes(99)).decode()
SVG = base64.b64encode(b'<svg xmlns="http://www.w3.org/2000/svg"><script/></svg>').decode()
FRAMES = [PIL.Image.new("RGB", (9, 9), colour) for colour in ("red", "blue")]


def images_in(value):
    labelled(value, found := [])
    return [read_image(medium) for medium in found]


@pytest.mark.parametrize(
    "value",
    [
        data_url(PNG),
        data_url(PNG, "image/jpeg"),
        data_url(PNG, "application/octet-stream"),
        data_url("\n".join(textwrap.wrap(PNG, 76))),
        f"Here it is: ![a chart]({data_url(PNG)}). Enjoy.",
        image_part(data_url(PNG)),
        {"type": "input_image", "image_url": data_url(PNG), "detail": "auto", "file_id": None},
        {"type": "image_generation_call", "result": PNG},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}},
        {"inlineData": {"mimeType": "image/png", "data": PNG}},
        {"text": None, "inline_data": {"mime_type": "image/png", "data": PNG.replace("/", "_")}},
        {"image": {"format": "png", "source": {"bytes": PNG}}},
        {"role": "user", "images": [PNG]},
        {"type": "file", "mediaType": "image/png", "data": PNG},
        {"type": "image", "base64": PNG, "mime_type": "image/png"},
        {"type": "blob", "modality": "image", "content": PNG},
        {"role": "tool", "content": json.dumps({"screenshot": PNG})},
        f"Drawn: {PNG} Enjoy.",
        f"![a chart]({data_url(base64.encodebytes(bytes(BYTES)).decode())})",
        f"{data_url(PNG)}\n\n这是图表。",
        {"type": "image", "image": {"type": "Buffer", "data": BYTES}},
        {"type": "file", "data": {str(place): byte for place, byte in enumerate(BYTES)}},
        {"image": {"format": "png", "source": {"bytes": BYTES}}},
        {"type": "image", "mime_type": "image/png", "url": "cat.png", "data": PNG},
    ],
    ids=lambda value: str(value)[:40],
)
def test_an_image_is_found_and_leaves_the_text(value):
    assert images_in({"a": [value]}) == [Image("image/png", PNG, 64, 64)]
    assert len(str(labelled(value, []))) < 100


@pytest.mark.parametrize("kind", ["JPEG", "GIF", "WEBP", "PNG"])
def test_the_type_is_the_contents_and_half_a_file_is_refused(kind):
    whole = noise(kind=kind)
    assert images_in(data_url(whole))[0].media_type == f"image/{kind.lower()}"
    with pytest.raises(Unshowable, match=r"cut short|not a PNG"):
        images_in(data_url(whole[: len(whole) // 8 * 4]))


@pytest.mark.parametrize(
    "value",
    [
        LINK,
        f"See ![a cat]({LINK}).",
        'Write <img src="data:image/png;base64,iVBORw0KGgo..."> there.',
        data_url(SOUND, "text/plain"),
        {"name": "Kettle", "image_url": LINK},
        {"type": "image", "url": LINK, "title": "A search result"},
        {"type": "image", "data": "A cat. It sleeps."},
        {"type": "file", "url": LINK},
        {"type": "document", "source": "faq.md", "text": "30 days."},
        {"type": "document", "source": {"type": "text", "data": "30 days."}},
        {"type": ["image"], "file_data": {"rows": 3}},
        {"type": "image", "source": 7},
        {"type": "image", "data": [3, 4]},
        {"type": "document", "source": {"reference": "Smith 2020"}},
        {"signature": f"{SOUND[8:]}/9j/{SOUND}"},
    ],
)
def test_what_is_only_text(value):
    assert (labelled(value, found := []), found) == (value, [])


def test_the_shortest_image_is_found_at_any_place_in_prose():
    for before in range(130):
        labelled(f"{('a ' * 65)[:before]} {PNG[:128]} is a cat.", found := [])
        assert [medium.base64 for medium in found] == [PNG[:128]]


def test_words_beside_an_image_are_kept():
    assert labelled(image_part(data_url(PNG)) | {"note": "Rude."}, [])["note"] == "Rude."
    for remark in ({"approved": False}, {"people": 0}, {"detail": "It is upside down."}):
        assert remark.items() <= labelled({"type": "image", "data": PNG} | remark, []).items()
    captioned = {"type": "image", "image": {"url": data_url(PNG), "caption": "Rude."}}
    assert labelled(captioned, [])["image"]["caption"] == "Rude."
    assert labelled(f"{data_url(PNG)}\nIdiot", []).endswith("]\nIdiot")


def test_data_urls_on_lines_of_their_own_are_separate_images():
    both = [PNG, noise(1)]
    assert [image.base64 for image in images_in("\n".join(map(data_url, both)))] == both


def test_a_drafter_gets_no_base64():
    chat = drafting_chat(Drafter(provider="p", model="m"), {"pattern": [data_url(PNG)]}, {})
    assert chat.messages[0].text == f'<pattern>\n["{labelled(PNG, [])}"]\n</pattern>\n'


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (image_part(LINK), "fetches nothing"),
        ({"type": "image", "source": {"type": "url", "url": LINK}}, "fetches nothing"),
        ({"type": "image", "image": "cat.png"}, "fetches nothing"),
        ({"type": "input_image", "file_id": "file-1"}, "fetches nothing"),
        ({"fileData": {"mimeType": "image/png", "fileUri": "gs://a/b"}}, "fetches nothing"),
        ({"image": {"format": "png", "source": {"s3Location": {"uri": "s3://a"}}}}, "fetches"),
        ({"type": "input_audio", "input_audio": {"data": SOUND, "format": "mp3"}}, "audio"),
        ({"type": "input_audio", "input_audio": {"data": f"UklGRiQA{SOUND}"}}, "audio"),
        ({"inline_data": {"mime_type": "video/mp4", "data": SOUND}}, "video"),
        ({"type": "file", "file": {"file_id": "file-1"}}, "PDF"),
        ({"document": {"format": "pdf", "name": "a", "source": {"bytes": SOUND}}}, "PDF"),
        (data_url(SOUND, "application/pdf"), "PDF"),
        ({"invoice": base64.b64encode(b"%PDF-1.7" + bytes(99)).decode()}, "PDF"),
        ({"type": "file", "mediaType": "image", "data": {"type": "reference"}}, "fetches nothing"),
        ({"voice": SOUND}, "audio"),
        (noise(kind="TIFF"), "not a PNG"),
        ({"type": "file-url", "url": LINK}, "only text and images"),
        (data_url(SVG, "image/svg+xml"), "not a PNG"),
        (data_url(SVG), "not a PNG"),
        (data_url("é!"), "not valid base64"),
        (data_url(""), "not a PNG"),
        (data_url(encoded(PIL.Image.new("1", (8001, 1)))), "8,000 pixels"),
        (encoded(FRAMES[0], "GIF", save_all=True, append_images=FRAMES[1:]), "animation"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_what_cannot_be_shown_says_why(value, cause):
    with pytest.raises(Unshowable, match=cause):
        images_in(value)


@pytest.mark.parametrize(
    ("size", "kind", "tokens"),
    [
        ((1024, 1024), "openai", 765),
        ((2048, 4096), "openai", 1105),
        ((1000, 1000), "anthropic", 1296),
        ((8000, 8000), "anthropic", 4784),
    ],
)
def test_tokens_follow_the_providers_formulas(size, kind, tokens):
    assert Image("image/png", "", *size).tokens(kind) == tokens


def test_a_harness_puts_each_image_where_it_stood():
    def parts(prompts, **content):
        messages = conversation(prompts, content)[1]
        return [m.image.base64 if m.image else m.text.strip() for m in messages]

    url = data_url(PNG)
    assert parts({}, input=asking(image_part(url))) == ["What is this?", PNG]
    assert parts({"user": "Is {{input.photo}} red?"}, input={"photo": url}) == ["Is", PNG, "red?"]
    assert parts({"system": "{{case_materials}}"}, input="Hi", case_materials=url) == [PNG, "Hi"]
    assert parts({"user": "{{input.q}}"}, input={"q": "Hi", "unused": image_part(LINK)}) == ["Hi"]
    with pytest.raises(CaseFailed, match="fetches nothing"):
        parts({}, input=asking(image_part(LINK)))
