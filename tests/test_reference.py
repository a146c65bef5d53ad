from docs.reference import DOCS, pages


def test_the_api_reference_is_that_of_the_docstrings():
    written = {path: path.read_text("utf-8") for path in [DOCS / "api.md", *DOCS.glob("api/*")]}
    assert written == pages(), "run python -m docs.reference"
