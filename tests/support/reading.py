"""Reading reports back, without the code that wrote them."""

import pypdfium2


def items(dataset, meaning):
    """The SR's content items, at any depth, whose concept name has this meaning."""
    found = []
    for item in dataset.get("ContentSequence", []):
        found += [item] * (item.ConceptNameCodeSequence[0].CodeMeaning == meaning) + items(item, meaning)
    return found


def numbers(dataset, meaning):
    return [float(item.MeasuredValueSequence[0].NumericValue) for item in items(dataset, meaning)]


def has_numbers(dataset):
    return any(element.keyword == "NumericValue" for element in dataset.iterall())


def pdf_pages(pdf):
    with pypdfium2.PdfDocument(pdf) as document:
        return [" ".join(page.get_textpage().get_text_bounded().split()) for page in document]
