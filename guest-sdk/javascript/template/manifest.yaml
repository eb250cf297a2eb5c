name: "{{name}}"
version: 0.1.0
purpose: Counts the words in a text.

input_schema:
  type: object
  properties:
    text: { type: string }
  required: [text]
output_schema:
  type: object
  properties:
    words: { type: integer }
  required: [words]

# It can touch nothing that is not listed, such as `fs-read:$path` or `http:api.example.com`.
capabilities: []
