import base64

import pytest

from tests.support.bodies import assistant, text_block, user

CSV = base64.b64encode(b"name,account\nAnna Berg,NL91ABNA0417164300\n").decode()


@pytest.mark.parametrize(
    "block",
    [
        {"type": "text-plain", "base64": CSV, "mime_type": "text/plain"},
        {"type": "media", "mime_type": "text/csv", "data": CSV},
        {"type": "media", "mime_type": "application/pdf", "file_uri": "gs://bucket/cv.pdf"},
        {"document": {"format": "csv", "source": {"bytes": CSV}}},
        {"inlineData": {"mimeType": "text/csv", "data": CSV}},
        {"type": "image_file", "image_file": {"file_id": "file-1"}},
        {"type": "resource", "resource": {"uri": "file:///a.csv", "blob": CSV}},
        {"type": "pdf_url", "pdf_url": {"url": "https://files.example/cv.pdf"}},
    ],
)
def test_an_attachment_in_an_unknown_block_is_uninspected(reading, block):
    assert reading({"messages": [user([text_block("Summarise"), block])]}).facts.uninspected == ("file",)


@pytest.mark.parametrize(
    ("fields", "kind"),
    [({"images": ["https://files.example/scan.tiff"]}, "image"), ({"attachments": [{"file_id": "file-1"}]}, "file")],
)
def test_an_attachment_beside_the_content_is_uninspected(reading, fields, kind):
    assert reading({"messages": [user("Summarise") | fields]}).facts.uninspected == (kind,)


@pytest.mark.parametrize(
    "message",
    [
        user("hi") | {"images": [], "attachments": None},
        user([text_block("hi") | {"cache_control": {"type": "ephemeral"}}]),
        user([{"type": "json", "data": "Plain words, and not an encoded file", "bytes": 4096}]),
        user("hi") | {"tools": [{"name": "open", "parameters": {"properties": {"file_id": {"type": "string"}}}}]},
        assistant("Done", reasoning_details=[{"type": "reasoning.encrypted", "data": CSV}]),
        assistant("See this", annotations=[{"type": "file_citation", "file_id": "file-1"}]),
    ],
)
def test_other_unknown_fields_are_only_text(reading, message):
    assert reading({"messages": [message]}).facts.uninspected == ()
