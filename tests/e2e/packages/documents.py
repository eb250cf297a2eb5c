# /// script
# dependencies = ["pypdf<7", "openpyxl<4", "beautifulsoup4<5", "PyYAML<7", "Jinja2<4", "Faker",
#     "pytz", "python-dateutil<3", "Flask<4"]
# ///
import io
from datetime import datetime

import flask
import jinja2
import openpyxl
import pypdf
import pytz
import yaml
from bs4 import BeautifulSoup
from dateutil import parser, tz
from faker import Faker

writer, pdf = pypdf.PdfWriter(), io.BytesIO()
writer.add_blank_page(width=72, height=72)
writer.add_metadata({"/Title": "Città"})
writer.write(pdf)
assert pypdf.PdfReader(pdf).metadata.title == "Città"

book, sheet = openpyxl.Workbook(), io.BytesIO()
book.active.append(["tea", 2.5])
book.save(sheet)
assert list(openpyxl.load_workbook(sheet).active.values) == [("tea", 2.5)]

assert BeautifulSoup("<p><a href=x>y</a>", "html.parser").select_one("p > a")["href"] == "x"
assert yaml.safe_load(yaml.safe_dump({"a": [1, None]})) == {"a": [1, None]}
assert jinja2.Template("{{ a }}", autoescape=True).render(a="<") == "&lt;"

app = flask.Flask("app")
app.add_url_rule("/", "home", lambda: "hi")
assert app.test_client().get("/").text == "hi"

Faker.seed(1)
name = Faker("it_IT").name()
Faker.seed(1)
assert Faker("it_IT").name() == name

noon = pytz.timezone("Europe/Rome").localize(datetime(2024, 7, 1, 12))
assert noon == parser.parse("1 July 2024 06:00").replace(tzinfo=tz.gettz("America/New_York"))

"all is well"
