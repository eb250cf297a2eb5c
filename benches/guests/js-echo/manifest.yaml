name: js-echo
version: 1.0.0
purpose: Returns its input object.
input_schema: { type: object }
output_schema: { type: object }
