import docx
from reportlab.pdfgen.canvas import Canvas

from body import run


def test_reads_each_page_of_a_pdf():
    canvas = Canvas("letter.pdf")
    for text in ("First page", "Second page"):
        canvas.drawString(72, 720, text)
        canvas.showPage()
    canvas.save()
    assert run(path="letter.pdf") == {"text": "First page\n\nSecond page"}


def test_reads_a_table_where_it_stands():
    document = docx.Document()
    document.add_paragraph("Prices")
    item, price = document.add_table(rows=1, cols=2).rows[0].cells
    item.text, price.text = "Tè", "3 €"
    document.add_paragraph("Thank you")
    document.save("menu.docx")
    assert run(path="menu.docx") == {"text": "Prices\nTè\t3 €\nThank you"}
