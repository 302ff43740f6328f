# Table 3's job: trained on nine classes, and asked whether their subclasses inherit the properties.
data_dir: data
data:
  rules: conceptnet/constraints.json
  facts: conceptnet/train_facts.json
  test_facts: conceptnet/test_facts.json
  negatives: 1
  implied_test_facts: true
  alike_subjects: 5  # Of each class.
model: {name: HuggingFaceTB/SmolLM2-135M-Instruct}
prompts:
  train: [true-false, yes-no]
  also_evaluate: yes-no
objectives: super
packing: {factorise: true, sample_vacuous: true}
train: {epochs: 10, warmup: 0.1}
evaluation:
  unlabelled: 0  # As in the paper, only what has a fact is asked.
  facts_per_subject: 40
  held_out: 0
correction: {methods: null}
