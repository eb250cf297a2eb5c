- name: counts words
  input: { text: one two three }
  expect: { value: { words: 3 } }
