- name: refuses an amount that could be read in two ways
  files: { bank.csv: "category;amount\nRent;1,250\n" }
  input: { paths: [bank.csv] }
  expect: { error: neuron }

- name: refuses a row that a decimal comma has split
  files: { bank.csv: "category,amount\nFood,12,50\n" }
  input: { paths: [bank.csv] }
  expect: { error: neuron }
