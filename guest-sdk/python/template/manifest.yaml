name: "{{name}}"
version: 0.1.0

# The purpose and the schemas come from the docstring and the type hints of `run` in body.py.
# To state them yourself, add `purpose`, `input_schema` or `output_schema` here.

# It can touch nothing that is not listed, such as `fs-read:$path` or `http:api.example.com`.
capabilities: []
