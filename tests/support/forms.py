"""A page's form, as a browser would send it untouched."""

import re
from html.parser import HTMLParser


class _Entries(HTMLParser):
    def __init__(self):
        super().__init__()
        self.sent, self.area, self.select = {}, None, None

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "input" and (given.get("type") != "checkbox" or "checked" in given):
            # A one-line input drops line breaks.
            value = re.sub("[\r\n]", "", given.get("value") or "")
            self.sent.setdefault(given["name"], []).append(value)
        elif tag == "textarea":
            self.area = self.sent.setdefault(given["name"], [])
            self.area.append("")
        elif tag == "select":
            self.select = self.sent.setdefault(given["name"], [])
        elif (
            tag == "option" and self.select is not None and ("selected" in given or not self.select)
        ):
            self.select[:] = [given["value"] or ""]

    def handle_data(self, text):
        if self.area:
            self.area[-1] += text

    def handle_endtag(self, tag):
        if tag == "textarea":
            self.area[-1] = re.sub("\r\n?|\n", "\r\n", self.area[-1].removeprefix("\n"))
        if tag in ("textarea", "select"):
            self.area = self.select = None


def entries_in(html):
    """The values of the fields in the page's `main`, by name."""
    parser = _Entries()
    parser.feed(html.partition("<main")[2])
    return parser.sent
