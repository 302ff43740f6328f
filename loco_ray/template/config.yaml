# A job. Any key can be overridden on the command line: loco-ray run config.yaml train.epochs=4
data:
  # Looked for beside this file. The rules may also be a spreadsheet, a taxonomy table or an ontology.
  rules: rules.yaml
  facts: facts.csv
  # This share of the subjects is kept out of training, and measures the result.
  test_subjects: 0.25

model:
  # A Hugging Face name, or a folder. This one is small enough for a laptop.
  name: HuggingFaceTB/SmolLM2-135M-Instruct

# Train on the facts, on all that the rules make of them, and on agreement between a sentence and its negation.
objectives: joint

train:
  epochs: 2
  warmup: 4
