# For `loco-ray evaluate`: the three correctors on one untuned model's beliefs. NLI is quadratic, so this is a sample
# of silver, and the settings are chosen on calibration subjects.
data_dir: data
data:
  rules: beliefbank/constraints_v2.json
  facts: beliefbank/calibration_facts.json
  test_facts: beliefbank/silver_facts.json
  validation_subjects: 0.85  # Six of the seven.
model:
  name: google/flan-t5-base
prompts:
  train: true-false
  evaluate: yes-no
evaluation:
  subjects: 10
  facts_per_subject: 30
  held_out: 0
correction:
  methods: [exact, maxsat, flip]
  tune: true
