name: document-text
version: 1.0.0
capabilities:
  - fs-read:$path
tags: [pdf, docx, text]
