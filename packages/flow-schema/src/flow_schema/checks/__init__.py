"""The checks that look past a document's form. Each module reports on one aspect of a draft."""
