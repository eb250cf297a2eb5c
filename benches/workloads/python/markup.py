"""Builds an XML feed, queries it, and pulls the links out of it as HTML."""

from html.parser import HTMLParser
from xml.etree import ElementTree

SCALE = 100

feed = ElementTree.Element("feed")
for n in range(40 * SCALE):
    entry = ElementTree.SubElement(feed, "entry", id=str(n), kind=("news", "note")[n % 2])
    ElementTree.SubElement(entry, "h1").text = f"Fish & chips, part {n}"
    ElementTree.SubElement(entry, "a", href=f"/posts/{n}?page=2").text = "Read on"
text = ElementTree.tostring(feed, encoding="unicode")
news = ElementTree.fromstring(text).findall("entry[@kind='news']/h1")


class Links(HTMLParser):
    def __init__(self):
        super().__init__()
        self.found = []

    def handle_starttag(self, tag, attributes):
        if tag == "a":
            self.found.append(dict(attributes)["href"])


links = Links()
links.feed(text)
print(len(news), news[-1].text, links.found[-1])
